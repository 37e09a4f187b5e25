import KeyvRedis from '@keyv/redis';
import { CACHE_MANAGER, CacheModule } from '@nestjs/cache-manager';
import { Keyv } from 'keyv';
import { optionsOf, REDIS_URL } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { get, inField, keyOf } from '../../../test/fixtures/stores.js';

const config = optionsOf('unclosed');

const store = new KeyvRedis(REDIS_URL);

/** Keyv 6 throws an error that has no listener. */
const keyv = () =>
  new Keyv({ store, useKeyPrefix: false, namespace: undefined }).on('error', () => undefined);

void resource({
  ...(config.unclosed
    ? inField(keyv)
    : { imports: [CacheModule.register({ stores: [keyv()] })], find: get(CACHE_MANAGER) }),
  write: (cache, id) => cache.set(keyOf(id), 1),
});
