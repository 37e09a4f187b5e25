import { inPostgres } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { expectClean, faults, fixture, itSince } from '../../../test/support/apps';
import { relay } from '../../../test/support/relay';
import { stores, TERMINATE } from '../../../test/support/stores';

describeResource('typeorm', {
  fixture: 'typeorm-resource',
  builtIn: 'typeorm',
  inPlan: 'TypeORM data source default',
  ownCall: ['destroy'],
  unrefs: true,
  ...inPostgres,
});

async function setUp(config: object) {
  const { env, sql } = await stores();
  const postgres = await relay(env.DATABASE_URL);
  const app = await fixture('typeorm', config, { env: { DATABASE_URL: postgres.url } });
  const rows = async () =>
    (await sql('SELECT value FROM rows ORDER BY value')).map(({ value }) => value);
  return { app, postgres, rows };
}

describe('TypeORM', () => {
  it('closes a named data source too, after a drain of its own priority, and is not held by an idle runner', async () => {
    const { app, postgres, rows } = await setUp({ lastWrite: true, idleRunners: 1 });
    const exit = await app.stop();
    expectClean(exit);
    expect(await rows()).toEqual(['main', 'reports']);
    const last = exit.report.phases.at(-1).drains.map(({ name }) => name);
    expect(last.sort()).toEqual([
      'TypeORM data source default',
      'TypeORM data source reports',
      'Writer.lastWrite',
    ]);
    await postgres.closed();
    expect(postgres.connections.length).toBeGreaterThanOrEqual(3);
    for (const { lastBytes } of postgres.connections) expect(lastBytes).toEqual(TERMINATE);
  });

  it('waits for an open transaction', async () => {
    const { app, rows } = await setUp({ transaction: true });
    await app.saw('at transaction');
    app.signal();
    await app.saw('last drain');
    app.open('transaction');
    expectClean(await app.waitForExit());
    expect(await rows()).toEqual(['first half', 'second half']);
  });

  it.each(['transaction', 'query'])(
    'rolls back an abandoned transaction whole, with a %s waiting on a pool of one',
    async (waiter) => {
      const { app, rows } = await setUp({
        transaction: true,
        poolSize: 1,
        waiter,
        options: { graceMs: 4_000, trackProviders: false },
      });
      await app.saw('at transaction');
      const exit = await app.stop();
      expect(faults(exit)).toMatchObject([
        {
          name: 'TypeORM data source default',
          pending: { items: expect.arrayContaining(['an open transaction']) },
        },
      ]);
      expect(await rows()).toEqual([]);
    },
  );

  it('exits although a transaction that is cut still waits for its connection', async () => {
    const { app, rows } = await setUp({
      transaction: true,
      poolSize: 3,
      idleRunners: 3,
      options: { graceMs: 2_000, trackProviders: false },
    });
    const exit = await app.stop();
    expect([exit.code, faults(exit)]).toMatchObject([1, [{ name: 'TypeORM data source default' }]]);
    expect(await rows()).toEqual([]);
  });

  it('waits for a client that the app took from the pool itself', async () => {
    const { app, rows } = await setUp({ rawClient: true });
    app.signal();
    await app.waitForOutput(/waiting for TypeORM data source default \(a connection in use\)/);
    app.open('raw client');
    expectClean(await app.waitForExit());
    expect(await rows()).toEqual(['raw']);
  });

  it('gives up on a raw client that is never returned', async () => {
    const { app } = await setUp({
      rawClient: true,
      options: { phases: { database: { timeoutMs: 1_000 } } },
    });
    expect(faults(await app.stop())).toMatchObject([
      { status: 'timed-out', pending: { items: ['a connection in use'] } },
    ]);
  });
});

itSince(
  'bullmq',
  '5.55',
  'a job that overruns inside a transaction is rolled back, and run again',
  async () => {
    const { env, sql, queue } = await stores();
    await sql('CREATE TABLE rows (value text)');
    const job = await queue('transfers').add('transfer', {});
    const first = await fixture('transaction-job', { options: { graceMs: 3_000 } }, { env });
    await first.saw('at transaction');
    const exit = await first.stop();
    expect(exit.code).toBe(1);
    expect(faults(exit).flatMap(({ pending }) => pending.items)).toEqual([
      'transfers job 1',
      'an open transaction',
    ]);
    expect(await sql('SELECT * FROM rows')).toEqual([]);

    const second = await fixture('transaction-job', {}, { env });
    await second.saw('at transaction');
    second.open('transaction');
    expectClean(await second.stop());
    expect(await sql('SELECT value FROM rows ORDER BY 1')).toEqual([
      { value: 'credit' },
      { value: 'debit' },
    ]);
    expect(await queue('transfers').getJob(job.id)).toMatchObject({
      attemptsMade: 1,
      stalledCounter: 0,
      finishedOn: expect.any(Number),
    });
  },
);
