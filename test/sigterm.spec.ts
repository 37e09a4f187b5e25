import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { ADAPTERS, expectClean, faults } from './support/apps';
import { defer } from './support/cleanup';
import { call, sink } from './support/http';
import { holdJob, sample } from './support/sample';
import { connected, next } from './support/sockets';
import { relay } from './support/relay';
import { stores, TERMINATE } from './support/stores';

/** Sends each new connection to wherever `target.url` points at that time. */
async function balancer(target: { url: string }) {
  const server = createServer((client) => {
    const upstream = connect(Number(new URL(target.url).port), '127.0.0.1');
    for (const socket of [client, upstream])
      socket.on('error', () => [client, upstream].forEach((one) => one.destroy()));
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(() => server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe.each(ADAPTERS)('SIGTERM to the busy sample on %s', (adapter) => {
  it('loses nothing, and closes PostgreSQL last', async () => {
    const scratch = await stores();
    const { sql, queue } = scratch;
    const [redis, postgres, sentry] = [
      await relay(scratch.env.REDIS_URL),
      await relay(scratch.env.DATABASE_URL),
      await sink(),
    ];
    const env = { ...scratch.env, HTTP_ADAPTER: adapter, MODEL_MS: '300' };
    await queue('notices').pause();
    const app = await sample({
      ...env,
      REDIS_URL: redis.url,
      DATABASE_URL: postgres.url,
      SENTRY_DSN: sentry.dsn,
    });

    const target = { url: app.url };
    const moving = await connected(await balancer(target), { transports: ['websocket'] });
    const letGo = await holdJob(app, scratch);
    const response = call(`${app.url}/orders`, { json: { item: 'tea' } });
    await app.waitForOutput('Taking a payment');
    // The second instance starts now, and is to take no job.
    await queue('summaries').pause();
    const second = await sample(env);
    const bystander = await connected(second.url);
    const bystanderId = bystander.id;
    const quote = moving.emitWithAck('quote', 'tea');
    await app.waitForOutput('Asking for a quote');

    app.signal();
    await app.waitForOutput('Shutting down (SIGTERM)');
    expect(await call(`${app.url}/readyz`)).toMatchObject({ status: 503 });
    expect(await call(`${app.url}/orders`, { json: { item: 'late' } })).toMatchObject({
      status: 503,
    });
    target.url = second.url;
    const reconnected = next(moving, 'connect');
    await letGo();
    const exit = await app.waitForExit({ windowMs: 27_000 });

    expectClean(exit);
    expect(await response).toMatchObject({ status: 201, body: '{"id":2}' });
    expect(await sql('SELECT item, summary FROM orders ORDER BY id')).toEqual([
      { item: ' ', summary: '' },
      { item: 'tea', summary: null },
    ]);
    expect(await queue('summaries').getJobState('1')).toBe('completed');
    expect((await queue('notices').getJobs()).map(({ data }) => data)).toEqual([{ orderId: 1 }]);
    expect(await sql('SELECT entry FROM audit ORDER BY entry')).toEqual([
      { entry: 'order 1 summarised' },
      { entry: 'order 2 placed' },
      { entry: 'tea quoted' },
    ]);
    expect(await sql('SELECT order_id FROM receipts')).toEqual([{ order_id: 2 }]);
    expect(sentry.errors()).toEqual(['Order 1 got an empty summary']);

    expect(await quote).toEqual({ cents: 300 });
    await reconnected;
    expect(await moving.emitWithAck('quote', 'coffee')).toEqual({ cents: 600 });
    await bystander.emitWithAck('quote', 'water');
    expect(bystander.id).toBe(bystanderId);

    expect(exit.report.phases.map(({ name }) => name).join()).toBe(
      'intake,http,jobs,sockets,services,cluster,connections,telemetry,database',
    );
    await Promise.all([redis.closed(), postgres.closed()]);
    expect([redis.connections.length, postgres.connections.length]).not.toContain(0);
    const lastToRedis = Math.max(...redis.connections.map(({ lastAt }) => lastAt));
    for (const { lastBytes, lastAt } of postgres.connections) {
      expect(lastBytes).toEqual(TERMINATE);
      expect(lastAt).toBeGreaterThan(lastToRedis);
    }
  });
});

it('without the module, the same deploy loses the follow-up and the audit entries', async () => {
  const scratch = await stores();
  const redis = await relay(scratch.env.REDIS_URL);
  const app = await sample({ ...scratch.env, REDIS_URL: redis.url, MODEL_MS: '0' }, 'main.stock');
  const letGo = await holdJob(app, scratch);
  app.signal();
  await redis.heard(/\bquit\b/i);
  await letGo();
  expect(await app.waitForExit()).toMatchObject({ signal: 'SIGTERM' });

  expect(await scratch.queue('summaries').getJobState('1')).toBe('failed');
  expect(await scratch.queue('notices').getJobs()).toEqual([]);
  expect(await scratch.sql('SELECT entry FROM audit')).not.toContainEqual({
    entry: 'order 1 summarised',
  });
});

describe('the leadership lease', () => {
  async function leaderAtWork(env = {}) {
    const scratch = await stores();
    await scratch.sql(
      'CREATE TABLE totals (pid integer, orders integer, started timestamptz, ended timestamptz)',
    );
    await scratch.sql('BEGIN; LOCK totals IN SHARE MODE');
    const app = await sample({ ...scratch.env, ...env });
    await app.waitForOutput('Took the lead');
    return { ...scratch, app };
  }

  it("passes to a standby only after the leader's work has ended", async () => {
    const { app, env, sql } = await leaderAtWork();
    const standby = await sample(env);
    app.signal();
    await app.waitForOutput('waiting for schedule ticks (LeaderService.tick)');
    expect(standby.output).not.toContain('Took the lead');
    await sql('COMMIT');
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.output).toContain('Gave up the lead');
    await standby.waitForOutput('Took the lead');
    expect(await sql('SELECT pid FROM totals WHERE pid = $1', [app.pid])).toHaveLength(1);
  });

  it('is held until the database closes if that work overran', async () => {
    const { app, env } = await leaderAtWork({ TOTALS_MS: '600000', SHUTDOWN_GRACE_MS: '2000' });
    const standby = await sample(env);
    const exit = await app.stop();
    expect(faults(exit)).toMatchObject([{ pending: { items: ['LeaderService.tick'] } }]);
    expect(exit.output).not.toContain('Gave up the lead');
    await standby.waitForOutput('Took the lead');
  });
});
