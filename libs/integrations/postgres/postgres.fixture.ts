import postgres from 'postgres';
import { DATABASE_URL, optionsOf } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { provided, writeBoth, runTransaction } from '../../../test/fixtures/stores.js';

const config = optionsOf('subject');

const subjects = {
  'postgres.js': () =>
    resource({
      ...provided(() => postgres(DATABASE_URL, { max: 2 })),
      write: (sql, id) => sql`INSERT INTO rows VALUES (${id})`,
      close: (sql) => sql.end(),
    }),

  'reserve()': () =>
    runTransaction(() => {
      const sql = postgres(DATABASE_URL);
      async function run() {
        const reserved = await sql.reserve();
        await reserved`BEGIN`;
        await writeBoth((statement) => reserved.unsafe(statement));
        await reserved`COMMIT`;
        reserved.release();
      }
      return { sql, run, onModuleDestroy: () => sql.end() };
    }),
};

void subjects[config.subject]();
