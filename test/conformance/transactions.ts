// A transaction that nothing awaits is between its two writes at the signal, and a hook closes its store.
import { expectClean, fixture } from '../support/apps';
import { stores } from '../support/stores';

export async function stopInTransaction(name: string, subject: string, lingerMs: number) {
  const { env, sql } = await stores();
  await sql('CREATE TABLE rows (value text)');
  const app = await fixture(name, { subject, options: { graceMs: 600_000, lingerMs } }, { env });
  await app.saw('at second');
  app.signal();
  return { app, rows: async () => (await sql('SELECT FROM rows')).length };
}

/** `name` is the fixture's. With no `lingerMs`, the rows are saved only if the transaction is seen. */
export function itCommits(name: string, subject: string, lingerMs = 0) {
  it(`a transaction of ${subject} commits, with a lingerMs of ${lingerMs}`, async () => {
    const { app, rows } = await stopInTransaction(name, subject, lingerMs);
    await app.waitForOutput(/After 3.*waiting for/);
    app.open('second');
    expectClean(await app.waitForExit());
    expect(await rows()).toBe(2);
  });
}
