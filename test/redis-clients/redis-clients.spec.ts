import { expectClean, faults, fixture, said } from '../support/apps';
import { relay } from '../support/relay';
import { keyspace } from '../support/stores';

const start = (scenario: string, config: object, env = {}) =>
  fixture(
    'redis-clients',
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
