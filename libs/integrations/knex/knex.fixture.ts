import knex from 'knex';
import { DATABASE_URL } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { provided } from '../../../test/fixtures/stores.js';

void resource({
  ...provided(() => knex({ client: 'pg', connection: DATABASE_URL, pool: { min: 0, max: 2 } })),
  write: (database, value) => database('rows').insert({ value }),
  close: (database) => database.destroy(),
});
