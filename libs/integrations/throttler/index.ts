import type { ThrottlerStorageRedisService } from '@nest-lab/throttler-storage-redis';
import type { Integration } from '../../kit/src/contract/built-in.js';
import { closingRedis, unrefIdleRedis, type RedisClient } from '../../kit/src/redis-client.js';

interface Storage extends Pick<ThrottlerStorageRedisService, 'increment' | 'getScriptSrc'> {
  readonly redis: RedisClient;
  /** Set if it has made the client itself. */
  readonly disconnectRequired?: boolean;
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
        replaces: storage.disconnectRequired ? [[storage, 'onModuleDestroy']] : [],
        closedByApp: 'if the process lives on',
        unrefIdle: () => unrefIdleRedis(storage.redis),
        ...closingRedis(() => [storage.redis]),
      }),
    );
  },
};
