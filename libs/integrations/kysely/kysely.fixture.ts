import { Kysely, PostgresDialect, sql } from 'kysely';
import pg from 'pg';
import { DATABASE_URL, optionsOf } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { inField, writeBoth, runTransaction } from '../../../test/fixtures/stores.js';

const config = optionsOf('subject');

const pool = () =>
  new pg.Pool({ connectionString: DATABASE_URL, max: 2 }).on('error', () => undefined);

const connect = () => new Kysely({ dialect: new PostgresDialect({ pool: pool() }) });

const subjects = {
  kysely: () =>
    resource({
      ...inField(connect),
      write: (database, value) => database.insertInto('rows').values({ value }).execute(),
      close: (database) => database.destroy(),
    }),

  'withSchema()': () =>
    runTransaction(() => {
      const database = connect();
      const write = (transaction) =>
        writeBoth((statement) => sql.raw(statement).execute(transaction));
      const run = () => database.withSchema('public').transaction().execute(write);
      return { database, run, onModuleDestroy: () => database.destroy() };
    }),
};

void subjects[config.subject]();
