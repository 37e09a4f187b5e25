import postgres from 'postgres';
import { boot, DATABASE_URL, optionsOf, say } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { provided, writeBoth, runTransaction } from '../../../test/fixtures/stores.js';

const config = optionsOf('breaksAt', 'subject');

const subjects = {
  'postgres.js': () =>
    resource({
      ...provided(() => postgres(DATABASE_URL, { max: 2 })),
      write: (sql, id) => sql`INSERT INTO rows VALUES (${id})`,
      close: (sql) => sql.end(),
    }),

  async cursor() {
    const sql = postgres(DATABASE_URL);
    await boot({
      providers: [{ provide: 'store', useValue: { sql, onModuleDestroy: () => sql.end() } }],
    });
    for await (const [{ number }] of sql`SELECT generate_series(1, 3) AS number`.cursor())
      if (number === config.breaksAt) break;
    say('read');
  },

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
