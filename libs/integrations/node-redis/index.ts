import { warnMissing } from '../../kit/src/log.js';
import { blockOf, REDIS_ANSWER, type Blocking } from '../../kit/src/redis-client.js';
import { COMMAND, handleRedis, type RedisStore } from '../../kit/src/redis-store.js';
import { store, type With } from '../../kit/src/store.js';
import { RunningCalls } from '../../kit/src/store-uses.js';

interface Client extends RedisStore {
  sendCommand(command: unknown[], ...rest: unknown[]): Promise<unknown>;
  readonly duplicate: unknown;
  readonly close: unknown;
  readonly QUIT: unknown;
  readonly _self?: Client;
  /** On a cluster, from version 5 on. */
  readonly masters?: { client?: Client }[];
  _execute?(
    key: unknown,
    isReadonly: unknown,
    options: unknown,
    send: (node: Client, ...rest: unknown[]) => unknown,
  ): unknown;
}

export const nodeRedis = store<Client>({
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
    const handling = handleRedis(client, {
      nodes: () => [client, ...(client.masters ?? []).flatMap((master) => master.client ?? [])],
      uses: calls.list,
      blocks: () => [
        ...blocking.list().map(({ name }) => name as Blocking),
        hasUnseen() ? 'for a time' : undefined,
      ],
    });
    if (client._self) return handling;
    // Version 4 shows only the commands that are sent by hand. So its own close is what waits for the rest.
    return {
      ...handling,
      closesAtOnce: (method, args) =>
        method === 'disconnect' || (handling.closesAtOnce?.(method, args) ?? false),
    };
  },
});

interface Pool extends With<'close' | 'destroy' | 'HGETALL'> {
  readonly isOpen: boolean;
  readonly _self: Pool;
}

/** `createClientPool()` and `createSentinel()`. Each lends one of its clients to every command, through one method. */
export const nodeRedisPool = store<Pool>({
  name: 'node-redis',
  phase: 'connections',
  has: ['HGETALL', 'isOpen', 'close', 'destroy'],
  needs: ['_self'],
  closers: ['close', 'destroy'],
  // Clients and clusters have these members too.
  fits: (pool) => !('quit' in pool),
  adopt({ _self: inner }, context, label) {
    const calls = new RunningCalls(context);
    const lender = ['execute', '_execute'].find((key) => key in inner);
    if (lender) calls.watch(inner, lender, COMMAND);
    else warnMissing(`node-redis: ${label}.execute`);
    return { uses: calls.list, waitsFor: REDIS_ANSWER };
  },
});
