import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { FOR_GOOD } from '../../../test/conformance/roles';
import { expectClean, faults, fixture, said } from '../../../test/support/apps';
import { relay } from '../../../test/support/relay';
import { stores } from '../../../test/support/stores';

for (const name of ['pg', 'pg client'])
  describeResource(name, store('pg', inPostgres, ['end'], { unrefs: true }));

describe('a pg pool', () => {
  async function setUp(config: object) {
    const { env, sql } = await stores();
    await sql('CREATE TABLE rows (value text)');
    const tunnel = await relay(env.DATABASE_URL);
    return {
      tunnel,
      sql,
      app: await fixture(
        'pg',
        { subject: 'held pool', options: FOR_GOOD, ...config },
        { env: { DATABASE_URL: tunnel.url } },
      ),
    };
  }

  it.each([false, true])('is not held by a client that listens (older pg: %s)', async (olderPg) => {
    expectClean(await (await setUp({ holds: 'LISTEN news', closes: true, olderPg })).app.stop());
  });

  it.each([false, true])(
    'names a transaction that stays open, which the server rolls back (older pg: %s)',
    async (olderPg) => {
      const { app, sql } = await setUp({
        holds: "BEGIN; INSERT INTO rows VALUES ('half')",
        olderPg,
        options: { graceMs: 4_000 },
      });
      expect(faults(await app.stop())).toMatchObject([
        { name: 'pg Database.pool', pending: { items: ['an open transaction'] } },
      ]);
      expect(await sql('SELECT * FROM rows')).toEqual([]);
    },
  );

  it('has written all by the time its hook closes a tunnel, and the errors after that are no fault', async () => {
    const { app, tunnel, sql } = await setUp({ closes: true, tunnel: true });
    app.signal();
    await app.saw('at tunnel');
    tunnel.become.stopped();
    app.open('tunnel');
    expectClean(await app.waitForExit());
    expect(await sql('SELECT * FROM rows')).toEqual([{ value: 'last' }]);
  });

  it("is closed at the place of the app's own drain", async () => {
    const exit = await (await setUp({ ownDrain: true })).app.stop();
    expectClean(exit);
    expect(said(exit)).toContain('ended true');
  });

  it('that nobody closes stays open after app.close()', async () => {
    const { app } = await setUp({});
    app.signal('SIGWINCH');
    await app.saw('closed');
    app.open('shared');
    expect((await app.waitForOutput(/still open (\w+)/))[1]).toBe('true');
  });
});
