import { ThrottlerStorageRedisService } from '@nest-lab/throttler-storage-redis';
import { ThrottlerModule } from '@nestjs/throttler';
import { REDIS_PREFIX, REDIS_URL } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';

const storage = new ThrottlerStorageRedisService(REDIS_URL, { keyPrefix: `${REDIS_PREFIX}:` });
void resource({
  imports: [ThrottlerModule.forRoot({ throttlers: [{ ttl: 60_000, limit: 10 }], storage })],
  find: () => storage,
  write: (_storage, id) => storage.increment(`row:${id}`, 60_000, 10, 0, 'default'),
});
