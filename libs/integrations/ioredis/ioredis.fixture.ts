import { Redis } from 'ioredis';
import { REDIS_URL } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { keyOf, provided } from '../../../test/fixtures/stores.js';

void resource({
  ...provided(() => new Redis(REDIS_URL).on('error', () => undefined)),
  write: (client, id) => client.set(keyOf(id), 1),
  // As many apps do, it waits for the event and not for the answer.
  close: (client) => new Promise((resolve) => void client.once('end', resolve).quit()),
});
