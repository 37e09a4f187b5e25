import { expectClean, faults, fixture, said } from '../support/apps';
import { relay } from '../support/relay';
import { keyspace, stores } from '../support/stores';

const start = (scenario: string, config: object, env = {}) =>
  fixture(
    'ecosystem/clients',
    { scenario, options: { graceMs: 600_000 }, ...config },
    { env: { ...keyspace().env, ...env } },
  );

describe.each(['ioredis', 'node-redis'])('a client of %s', (client) => {
  it.each([
    { subscribes: false, closes: false },
    { subscribes: false, closes: true },
    { subscribes: false, closes: true, readsLater: true },
    { subscribes: true, closes: false },
    { subscribes: true, closes: true },
  ])('that is blocked or subscribed does not hold the shutdown: %j', async (config) => {
    const exit = await (await start('blocked', { client, ...config })).stop();
    expectClean(exit);
    expect(said(exit).includes('stopped reading')).toBe(config.closes);
  });
});

it('a client inside another is found, and closing one that is still in use harms no loop', async () => {
  const exit = await (await start('busy', { options: { lingerMs: 300 } })).stop();
  expectClean(exit);
  expect(said(exit)).toContain('counters answer PONG');
  expect(exit.output.match(/WARN.*/g)).toEqual([expect.stringContaining('a use of ioredis Cache')]);
});

it.each(['cluster', 'node-redis cluster'])(
  'the commands of a %s are awaited before its close',
  async (client) => {
    const server = await relay(process.env.REDIS_CLUSTER_URL, { holdAfter: /:held/ });
    const app = await start('lastWrites', { client }, { REDIS_URL: server.url });
    app.signal();
    await app.waitForOutput(/After 3.*waiting for/);
    server.release();
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(said(exit)).toContain('wrote last');
  },
);

describe('a pg pool', () => {
  async function setUp(config: object) {
    const { env, sql } = await stores();
    await sql('CREATE TABLE rows (value text)');
    const tunnel = await relay(env.DATABASE_URL);
    return { tunnel, sql, app: await start('pool', config, { DATABASE_URL: tunnel.url }) };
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

describe("Socket.io's adapters", () => {
  it.each(['node-redis', 'cluster'])(
    'on %s, name a broadcast that is lost with Redis down, and cause no uncaught error',
    async (client) => {
      const server = await relay(
        client === 'cluster' ? process.env.REDIS_CLUSTER_URL : process.env.REDIS_URL,
      );
      const app = await start('adapter', { adapter: 'express', client }, { REDIS_URL: server.url });
      await app.saw('subscribed');
      server.become.stopped();
      expect(faults(await app.stop()).map(({ name }) => name)).toEqual(['Socket.io pub/sub']);
    },
  );

  it.each(['ioredis', 'node-redis'])(
    'for streams on %s leave nothing open after app.close()',
    async (client) => {
      const app = await start('adapter', {
        adapter: 'express',
        client,
        streams: true,
        heldUntilClose: true,
      });
      expectClean(await app.stop({ signal: 'SIGWINCH' }));
    },
  );
});
