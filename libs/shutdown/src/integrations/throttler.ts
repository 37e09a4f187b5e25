import type { Integration } from '../contract/built-in.js';
import { closingRedis, type RedisClient } from '../support/redis-client.js';

interface Storage {
  readonly redis: RedisClient;
  readonly increment: unknown;
  readonly getScriptSrc: unknown;
}

/**
 * `@nest-lab/throttler-storage-redis` cuts a client of its own without a goodbye, and never
 * closes one that it was given.
 */
export const throttler: Integration = {
  name: 'throttler',
  setup(context) {
    context.each<Storage>({ has: ['getScriptSrc', 'increment'], needs: ['redis'] }, (storage) =>
      context.resource({
        name: 'throttler storage',
        phase: 'connections',
        owns: [[storage, 'redis']],
        replaces: [[storage, 'onModuleDestroy']],
        ...closingRedis(() => [storage.redis]),
      }),
    );
  },
};
