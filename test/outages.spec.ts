import { freePort } from '../scripts/free-port.js';
import { drains, faults, fixture, said, start } from './support/apps';
import { holdJob, sample } from './support/sample';
import { relay } from './support/relay';
import { keyspace, stores } from './support/stores';

const STATES = ['stopped', 'frozen'] as const;
const SHORT = { SHUTDOWN_GRACE_MS: '4000', MODEL_MS: '0', PAYMENT_MS: '0' };

/** The last step was reached, so the watchdog did not end it. */
function expectEveryStepTried(exit) {
  expect(exit.output).toMatch(/Shutdown (in)?complete/);
  expect(drains(exit).at(-1).name).toBe('TypeORM data source default');
}

/** Only closers' own short caps were used, and not the window, which is ten minutes. */
const LONG = { SHUTDOWN_GRACE_MS: '600000' };
function expectOnlyClosersTimedOut(exit) {
  const causes = faults(exit).map(({ pending, error }) => pending?.items.join() ?? error.message);
  for (const cause of causes) expect(cause).toBe('an answer from Redis');
}

async function sampleBehindRelays(env: object) {
  const scratch = await stores();
  const [redis, postgres] = [
    await relay(scratch.env.REDIS_URL),
    await relay(scratch.env.DATABASE_URL),
  ];
  const app = await sample({
    ...scratch.env,
    REDIS_URL: redis.url,
    DATABASE_URL: postgres.url,
    ...env,
  });
  return { app, redis, postgres, ...scratch };
}

describe.each(STATES)('with Redis %s', (state) => {
  it('an idle app does not wait for its deadline', async () => {
    const { app, redis } = await sampleBehindRelays(LONG);
    redis.become[state]();
    const exit = await app.stop();
    expectEveryStepTried(exit);
    expectOnlyClosersTimedOut(exit);
    if (state === 'frozen')
      expect(faults(exit).map(({ name }) => name)).toEqual(
        expect.arrayContaining(['throttler storage', 'Socket.io pub/sub']),
      );
  });

  it('in mid-drain, the report names the job that is stuck, and the database is still written', async () => {
    const { app, redis, sql, queue } = await sampleBehindRelays(SHORT);
    const letGo = await holdJob(app, { sql, queue });
    app.signal();
    await app.waitForOutput('Shutting down');
    redis.become[state]();
    await letGo();
    const exit = await app.waitForExit();
    expect(exit.code).toBe(1);
    expectEveryStepTried(exit);
    expect(faults(exit)[0]).toMatchObject({
      name: 'BullMQ worker summaries',
      pending: { items: ['summaries job 1'] },
    });
    expect(await sql('SELECT summary FROM orders')).toEqual([{ summary: '' }]);
  });

  it('app.close() leaves no handle open', async () => {
    const redis = await relay(process.env.REDIS_URL);
    const { env, queue } = keyspace();
    const app = await fixture(
      'bullmq',
      { unheld: true },
      { env: { ...env, REDIS_URL: redis.url } },
    );
    app.open('job');
    app.open('event');
    await queue('work').add('job', { slowEvent: true });
    // Queue events can hear of the result before the worker does, and till then it is not idle.
    await Promise.all([app.saw('heard completed'), app.saw('event handled')]);
    redis.become[state]();
    const exit = await app.stop({ signal: 'SIGWINCH' });
    expect(exit.code).toBe(0);
    expect(said(exit)).toContain('closed');
  });
});

describe.each(STATES)('with PostgreSQL %s', (state) => {
  it('an idle app ends', async () => {
    const { app, postgres } = await sampleBehindRelays(SHORT);
    await app.waitForOutput('Took the lead');
    postgres.become[state]();
    expectEveryStepTried(await app.stop());
  });

  it('in mid-drain, the report names what could not write, and the queues still close', async () => {
    const { app, postgres, sql, queue } = await sampleBehindRelays(SHORT);
    await app.waitForOutput('Took the lead');
    await holdJob(app, { sql, queue });
    app.signal();
    await app.waitForOutput('Shutting down');
    postgres.become[state]();
    const exit = await app.waitForExit();
    expect(exit.code).toBe(1);
    expectEveryStepTried(exit);
    expect(faults(exit).map(({ name }) => name)).toContain(
      state === 'frozen' ? 'BullMQ worker summaries' : 'leadership lease',
    );
    expect(drains(exit)).toContainEqual(expect.objectContaining({ name: 'BullMQ queue notices' }));
  });
});

describe('a server that was never reachable', () => {
  it('Redis does not make an idle app wait for its deadline', async () => {
    const { env } = await stores();
    const app = await sample({
      ...env,
      ...LONG,
      REDIS_URL: `redis://127.0.0.1:${await freePort()}`,
    });
    const exit = await app.stop();
    expectEveryStepTried(exit);
    expectOnlyClosersTimedOut(exit);
  });

  it('PostgreSQL holds up the boot, and the signal ends it', async () => {
    const env = {
      ...keyspace().env,
      PORT: '0',
      DATABASE_URL: `postgres://127.0.0.1:${await freePort()}/none`,
    };
    const app = await start([process.execPath, 'build/sample/main.js'], {
      env,
      ready: 'Unable to connect to the database',
    });
    expect(await app.stop()).toMatchObject({ signal: 'SIGTERM' });
  });
});
