import type { Context } from '../../contract/built-in.js';
import {
  cutRedis,
  isBlocked,
  isSubscribed,
  quitRedis,
  REDIS_ANSWER,
  type RedisClient,
} from '../../support/redis-client.js';
import { store, type Handling } from './store.js';

interface Client extends RedisClient {
  ping(): Promise<unknown>;
  duplicate(): Client & {
    connect(): Promise<unknown>;
    on(event: string, listener: () => void): Client;
  };
  defineCommand: unknown;
  sendCommand: unknown;
  close: unknown;
  destroy?: () => unknown;
  disconnect: () => unknown;
  QUIT: unknown;
  /** In node-redis 5, the client behind the object that the app holds. */
  readonly _self?: object;
}

/** A connection that answers nothing for this long is stuck behind a blocking command, or its server is gone. */
const SILENCE = { ms: 300, silent: true } as const;

/** node-redis hides its commands, so a second connection tells a blocked one from a frozen server. */
async function seemsBlocked(client: Client, { wait }: Context): Promise<boolean> {
  if (client.status !== undefined) return isBlocked(client);
  if (!client.isReady) return false;
  let hasAnswered = false;
  const answer = client.ping().finally(() => (hasAnswered = true));
  if (await wait(answer, SILENCE)) return false;
  const other = client.duplicate();
  other.on('error', () => undefined);
  const isUp = await wait(
    other.connect().then(() => other.ping()),
    SILENCE,
  ).finally(() => cutRedis(other));
  return isUp && !hasAnswered;
}

function handle(client: Client, context: Context): Handling {
  // Taken now, since a hook's calls of it are put off.
  const disconnect = (client.destroy ?? client.disconnect).bind(client) as (
    reconnect?: unknown,
  ) => unknown;
  const cut = (): void => cutRedis(client, disconnect);
  const ping = (): unknown =>
    (client.status === 'ready' || client.isReady === true) && client.ping();
  const isStuck = (): Promise<boolean> => seemsBlocked(client, context).catch(() => false);
  return {
    waitsFor: REDIS_ANSWER,
    owns: [[client, '_self']],
    entry: [client._self ?? client, 'sendCommand'],
    isStuck,
    cut,
    flush: () => isBlocked(client) || ping(),
    // No later hook can use such a connection, and this one may wait for the loop that reads from it.
    async closesNow(method, [reconnect]) {
      // This is ioredis itself, on its way to connect again.
      if (method === 'disconnect' && reconnect === true) return (disconnect(true), true);
      if (await isStuck()) cut();
      else if (isSubscribed(client)) await Promise.resolve(ping()).finally(cut);
      else return false;
      return true;
    },
    close: () => (isBlocked(client) ? cut() : quitRedis(client)),
  };
}

const ioredis = store<Client>({
  name: 'ioredis',
  phase: 'connections',
  has: ['defineCommand', 'duplicate', 'status', 'quit'],
  closers: ['quit', 'disconnect'],
  adopt: handle,
});

const nodeRedis = store<Client>({
  name: 'node-redis',
  phase: 'connections',
  has: ['isOpen', 'sendCommand', 'duplicate', 'quit'],
  closers: ['quit', 'QUIT', 'close', 'disconnect', 'destroy'],
  adopt: handle,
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
  adopt: (cache) => ({ close: () => cache.disconnect() }),
});

export const redisStores = [ioredis, nodeRedis, keyv];
