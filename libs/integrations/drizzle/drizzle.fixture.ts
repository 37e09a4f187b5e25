import { sql } from 'drizzle-orm';
import { drizzle as onPg } from 'drizzle-orm/node-postgres';
import { drizzle as onPostgresJs } from 'drizzle-orm/postgres-js';
import pg from 'pg';
import postgres from 'postgres';
import { DATABASE_URL, optionsOf } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { inField } from '../../../test/fixtures/stores.js';

const config = optionsOf('subject');

const pool = () =>
  new pg.Pool({ connectionString: DATABASE_URL, max: 2 }).on('error', () => undefined);

const databases = {
  'drizzle on pg': () => onPg(pool()),
  'drizzle on postgres.js': () => onPostgresJs(postgres(DATABASE_URL, { max: 2 })),
};

void resource({
  ...inField(databases[config.subject]),
  write: (database, id) => database.execute(sql`INSERT INTO rows VALUES (${id})`),
  close: (database) => database.$client.end(),
});
