import { createClient } from 'redis';
import { REDIS_URL } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { inField, keyOf } from '../../../test/fixtures/stores.js';

void resource({
  ...inField(() =>
    createClient({ url: REDIS_URL })
      .on('error', () => undefined)
      .connect(),
  ),
  write: (client, id) => client.set(keyOf(id), '1'),
  close: (client) => client.close(),
});
