import { createClient, createClientPool, createSentinel } from 'redis';
import { optionsOf, REDIS_URL } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { inField, keyOf } from '../../../test/fixtures/stores.js';

const config = optionsOf('sentinelPort', 'subject');

const create = {
  client: () => createClient({ url: REDIS_URL }),
  pool: () => createClientPool({ url: REDIS_URL }, { maximum: 2, acquireTimeout: 0 }),
  sentinel: () =>
    createSentinel({
      name: 'main',
      sentinelRootNodes: [{ host: '127.0.0.1', port: config.sentinelPort }],
    }),
}[config.subject];

void resource({
  ...inField(() =>
    create()
      .on('error', () => undefined)
      .connect(),
  ),
  write: (client, id) => client.set(keyOf(id), '1'),
  close: (client) => client.close?.() ?? client.quit(),
});
