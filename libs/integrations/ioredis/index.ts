import type { Use } from '../../kit/src/contract/built-in.js';
import type { Redis } from 'ioredis';
import { blockOf } from '../../kit/src/redis-client.js';
import { COMMAND, handleRedis, type RedisStore } from '../../kit/src/redis-store.js';
import { store } from '../../kit/src/store.js';

interface Client extends RedisStore, Pick<Redis, 'duplicate' | 'defineCommand'> {
  /** On a cluster. */
  nodes?(): Client[];
}

export const ioredis = store<Client>({
  name: 'ioredis',
  phase: 'connections',
  has: ['defineCommand', 'duplicate', 'status', 'quit'],
  closers: ['quit', 'disconnect'],
  adopt(client, context) {
    const nodes = (): Client[] => [client, ...(client.nodes?.() ?? [])];
    const uses = new WeakMap<object, Use>();
    const commands = (): { name: string; args: unknown[] }[] =>
      client.status === 'end'
        ? []
        : nodes()
            .flatMap((node) => [node.offlineQueue, node.commandQueue])
            .flatMap((queue) => queue?.toArray() ?? [])
            .map(({ command }) => command);
    const useOf = (command: object): Use =>
      uses.get(command) ?? (uses.set(command, context.use(COMMAND)).get(command) as Use);
    return handleRedis(client, {
      nodes,
      uses: () => commands().map(useOf),
      blocks: () => commands().map(({ name, args }) => blockOf([name, ...args])),
    });
  },
});
