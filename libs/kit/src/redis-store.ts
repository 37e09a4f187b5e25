// What the integrations of ioredis and node-redis share.
import type { Use } from './contract/built-in.js';
import {
  cutRedis,
  isSubscribed,
  REDIS_ANSWER,
  unrefIdleRedis,
  type Blocking,
  type RedisClient,
} from './redis-client.js';
import type { Handling } from './store.js';

export interface RedisStore extends RedisClient {
  destroy?: () => unknown;
  disconnect: () => unknown;
}

/** What a running command is called in the report. */
export const COMMAND = 'a command';
const HARD_CLOSERS = ['disconnect', 'destroy'];

/** What can be seen of one client at this moment. */
interface View {
  /** The client itself, and for a cluster the clients of its nodes. */
  nodes: () => RedisClient[];
  uses: () => Use[];
  /** How each of its running commands blocks, if it does. */
  blocks: () => (Blocking | undefined)[];
}

export function handleRedis(client: RedisStore, { nodes, uses, blocks }: View): Handling {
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
    unrefIdle: () => nodes().forEach(unrefIdleRedis),
  };
}
