import type { Host, Integration } from '../contract/integration.js';
import { redisCloser, type RedisClient } from '../support/redis-client.js';

/**
 * `@nest-lab/throttler-storage-redis` cuts a client of its own without a goodbye, and never
 * closes one that it was given.
 */
export function throttler(host: Host): Integration {
  return {
    discover(providers) {
      const name = 'ThrottlerStorageRedisService';
      for (const storage of providers.instances<{ redis: RedisClient }>(name, 'redis')) {
        host.claimHook(storage, 'onModuleDestroy');
        host.add(redisCloser('throttler storage', () => [storage.redis]));
      }
    },
  };
}
