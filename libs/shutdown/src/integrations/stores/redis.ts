// Tested with ioredis 5.11 and 6.2, node-redis 5.12 and Keyv 5.6.
import type { Redis } from 'ioredis';
import type { Use } from '../../contract/built-in.js';
import {
  blockOf,
  cutRedis,
  isSubscribed,
  REDIS_ANSWER,
  unrefIdleRedis,
  type RedisClient,
} from '../../support/redis-client.js';
import { store, type Handling } from './store.js';
import { RunningCalls } from './uses.js';

interface Client extends RedisClient, Pick<Redis, 'duplicate' | 'defineCommand'> {
  sendCommand(command: unknown[], ...rest: unknown[]): Promise<unknown>;
  readonly close: unknown;
  readonly QUIT: unknown;
  destroy?: () => unknown;
  disconnect: () => unknown;
  readonly _self?: Client;
  /** On a cluster of ioredis. */
  nodes?(): Client[];
  /** On a cluster of node-redis 5. */
  readonly masters?: { client?: Client }[];
  _execute?(
    key: unknown,
    isReadonly: unknown,
    options: unknown,
    send: (node: Client, ...rest: unknown[]) => unknown,
  ): unknown;
}

const COMMAND = 'a command';
const HARD_CLOSERS = ['disconnect', 'destroy'];

/** A client itself, and for a cluster the clients of its nodes. */
function nodesOf(client: Client): Client[] {
  const masters = client.masters?.flatMap((master) => master.client ?? []);
  return [client, ...(client.nodes?.() ?? masters ?? [])];
}

/** `blocks` says how each of its running commands blocks, if any does. */
function handle(
  client: Client,
  uses: () => Use[],
  blocks: () => ReturnType<typeof blockOf>[],
): Handling {
  // Taken now, since a hook's calls of it are put off.
  const disconnect = (client.destroy ?? client.disconnect).bind<() => unknown>(client);
  const cut = (): void => cutRedis(client, disconnect);
  return {
    waitsFor: REDIS_ANSWER,
    owns: [[client, '_self']],
    // What waits behind a blocking read is no more work than that read.
    uses: () => (blocks().some(Boolean) ? [] : uses()),
    cut,
    // No later hook can use such a connection, and this one may wait for the loop that reads from it.
    closesAtOnce(method, [reconnect]) {
      // A goodbye would wait for good behind a read with no timeout.
      if (blocks().includes('for good') && !HARD_CLOSERS.includes(method)) return 'cut';
      // With `true`, this is ioredis itself, on its way to connect again.
      return (
        (method === 'disconnect' && reconnect === true) ||
        blocks().some(Boolean) ||
        isSubscribed(client)
      );
    },
    unrefIdle: () => nodesOf(client).forEach(unrefIdleRedis),
  };
}

const ioredis = store<Client>({
  name: 'ioredis',
  phase: 'connections',
  has: ['defineCommand', 'duplicate', 'status', 'quit'],
  closers: ['quit', 'disconnect'],
  adopt(client, context) {
    const uses = new WeakMap<object, Use>();
    const commands = (): { name: string; args: unknown[] }[] =>
      client.status === 'end'
        ? []
        : nodesOf(client)
            .flatMap((node) => [node.offlineQueue, node.commandQueue])
            .flatMap((queue) => queue?.toArray() ?? [])
            .map(({ command }) => command);
    const useOf = (command: object): Use =>
      uses.get(command) ?? (uses.set(command, context.use(COMMAND)).get(command) as Use);
    return handle(
      client,
      () => commands().map(useOf),
      () => commands().map(({ name, args }) => blockOf([name, ...args])),
    );
  },
});

const nodeRedis = store<Client>({
  name: 'node-redis',
  phase: 'connections',
  has: ['isOpen', 'sendCommand', 'duplicate', 'quit'],
  closers: ['quit', 'QUIT', 'close', 'disconnect', 'destroy'],
  adopt(client, context) {
    const inner = client._self ?? client;
    const [calls, blocking] = [new RunningCalls(context), new RunningCalls(context)];
    const watched = new WeakSet<Client>();
    const watch = (given: Client): void => {
      const node = given._self ?? given;
      if (watched.has(node)) return;
      watched.add(node);
      calls.watch(node, 'sendCommand', COMMAND, ([command]) => !blockOf(command));
      for (const kind of ['for a time', 'for good'] as const)
        blocking.watch(node, 'sendCommand', kind, ([command]) => blockOf(command) === kind);
      for (const key of ['_executeMulti', '_executePipeline']) calls.watch(node, key, COMMAND);
    };
    // A cluster passes each command to the client of a node, which it may make at any time.
    if (!inner._execute) watch(inner);
    else
      context.wrap(
        inner,
        '_execute',
        (execute) => (key, isReadonly, options, send) =>
          execute(key, isReadonly, options, (node, ...rest) => {
            watch(node);
            return send(node, ...rest);
          }),
      );
    // A command that was sent before the client was found, and is still open, is taken for a blocking read.
    const hasUnseen = (): boolean =>
      calls.list().length === 0 && inner._getQueue?.().isEmpty() === false;
    const handling = handle(client, calls.list, () => [
      ...blocking.list().map(({ name }) => name as ReturnType<typeof blockOf>),
      hasUnseen() ? 'for a time' : undefined,
    ]);
    if (client._self) return handling;
    // Version 4 shows only the commands that are sent by hand. So its own close is what waits for the rest.
    return {
      ...handling,
      closesAtOnce: (method, args) =>
        method === 'disconnect' || (handling.closesAtOnce?.(method, args) ?? false),
    };
  },
});

interface Keyv {
  readonly opts: { store?: { disconnect?: unknown } };
  readonly hooks: unknown;
  readonly get: unknown;
  disconnect(): Promise<unknown>;
}

/** The stores of cache-manager. One in memory has nothing to close. */
const keyv = store<Keyv>({
  name: 'keyv',
  phase: 'connections',
  has: ['opts', 'hooks', 'get', 'disconnect'],
  closers: ['disconnect'],
  fits: ({ opts }) => typeof opts.store?.disconnect === 'function',
  adopt(cache, context) {
    const calls = new RunningCalls(context);
    for (const key of ['set', 'setMany', 'delete', 'deleteMany', 'clear'])
      calls.watch(cache, key, 'a write');
    return { uses: calls.list };
  },
});

export const redisStores = [ioredis, nodeRedis, keyv];
