import { expectClean, fixture } from '../support/apps';
import { stores } from '../support/stores';

async function stopInTransaction(store: string, lingerMs: number) {
  const { env, sql } = await stores();
  await sql('CREATE TABLE rows (value text)');
  const app = await fixture(
    'ecosystem/transactions',
    { store, options: { graceMs: 600_000, lingerMs } },
    { env },
  );
  await app.saw('at second');
  app.signal();
  return { app, rows: async () => (await sql('SELECT FROM rows')).length };
}

it.each([
  ["MikroORM's begin()", 0],
  ["Kysely's withSchema()", 0],
  ["postgres.js's reserve()", 0],
  // This store only looks idle, so all that saves the rows is that its close gets lingerMs.
  ["MikroORM's Knex", 300_000],
])('a transaction of %s commits, with a lingerMs of %d', async (store, lingerMs) => {
  const { app, rows } = await stopInTransaction(store, lingerMs);
  await app.waitForOutput(/After 3.*waiting for/);
  app.open('second');
  expectClean(await app.waitForExit());
  expect(await rows()).toBe(2);
});

it('a close that has not ended after lingerMs is named', async () => {
  const { app } = await stopInTransaction("MikroORM's Knex", 100);
  const exit = await app.waitForExit();
  expectClean(exit);
  expect(exit.report.unfinished.items).toEqual(['the close of mikro-orm store.orm']);
});
