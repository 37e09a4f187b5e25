import {
  expectClean,
  expectOrder,
  faults,
  fixture,
  hasVersion,
  itSince,
  said,
} from '../../../test/support/apps';
import { sink } from '../../../test/support/http';
import { relay } from '../../../test/support/relay';
import { keyspace, queueEvents, redis } from '../../../test/support/stores';

const JOBS_CAP = { phases: { jobs: { timeoutMs: 2_000 } } };
const ALL_CLOSED = { unheld: true };

const HANDS_BACK = hasVersion('bullmq', '5.55');
const HAS_JOB_SIGNAL = hasVersion('bullmq', '5.64');
/** A fetch that was under way at the signal is undone. Before 5.41 that leaves a job that is due at once. */
const UNSTARTED = hasVersion('bullmq', '5.41') ? ['waiting'] : ['waiting', 'delayed'];
/** This release also builds each QueueEvents more than once, and keeps only the last, so the others stay open. */
const REGISTERS_TWICE =
  hasVersion('@nestjs/bullmq', '11.0.0') && !hasVersion('@nestjs/bullmq', '11.0.1');

async function setUp(config = {}, moreEnv = {}, dsn?: string) {
  const { env, queue } = keyspace();
  const app = await fixture(
    'bullmq',
    { ...config, noJobSignal: !HAS_JOB_SIGNAL },
    { env: { ...env, ...moreEnv }, dsn },
  );
  const start = async (queueName: string, name: string, data = {}) => {
    const { id } = await queue(queueName).add(name, data);
    await app.saw(`at ${name}`);
    return async () => {
      const job = await queue(queueName).getJob(id);
      return {
        state: await job.getState(),
        attemptsMade: job.attemptsMade,
        stalledCounter: job.stalledCounter,
      };
    };
  };
  return { app, env, queue, start };
}

const HANDED_BACK = { state: 'waiting', attemptsMade: 0, stalledCounter: 0 };

describe('running jobs', () => {
  it.each(hasVersion('@nestjs/bullmq', '10.2') ? [false, true] : [false])(
    'finish on every kind of worker, and none starts after the signal (manual: %s)',
    async (manual) => {
      const { app, queue, start } = await setUp({ manual, provided: true, importLast: manual });
      const kinds = ['work', 'scoped', 'capped', 'inline', 'sandboxed', 'provided'];
      const jobs = await Promise.all(kinds.map((kind) => start(kind, kind)));
      app.signal();
      await app.saw('after Intake');
      const later = await Promise.all(kinds.map((kind) => queue(kind).add('later', {})));
      kinds.forEach(app.open);
      const exit = await app.waitForExit();

      expectClean(exit);
      for (const job of jobs) expect(await job()).toMatchObject({ state: 'completed' });
      for (const job of later) expect(UNSTARTED).toContain(await job.getState());
      expect(said(exit)).not.toContain('at later');
      for (const kind of kinds) expectOrder(exit, [`past ${kind}`, 'after Jobs', 'destroy']);
      expectOrder(exit, ['past capped', 'capped destroy', 'after Http']);
    },
  );

  it('stops idle workers at once, before the delay', async () => {
    const { app, queue } = await setUp({
      adapter: 'express',
      options: { graceMs: 600_000, delayMs: 300_000 },
    });
    app.signal();
    await app.saw('stopping');
    app.open('later');
    const job = await queue('work').add('later', {});
    // A worker that still fetched would be woken by this job, long before this line is due.
    await app.waitForOutput('waiting for the delay');
    expect(said(app)).not.toContain('at later');
    expect(UNSTARTED).toContain(await job.getState());
  });

  it('can enqueue, as can hooks; their event handlers are awaited; then every connection closes', async () => {
    const server = await relay(process.env.REDIS_URL);
    const { app, queue, start } = await setUp({ enqueueInHook: true }, { REDIS_URL: server.url });
    await start('work', 'job', { slowEvent: true });
    app.signal();
    await app.saw('after Http');
    app.open('job');
    await Promise.all([app.saw('at event'), app.saw('heard completed')]);
    app.open('event');
    const exit = await app.waitForExit();

    expectClean(exit);
    expectOrder(exit, ['past event', 'after Jobs']);
    expect(await queue('work').getJobLogs('1')).toMatchObject({ logs: ['seen'] });
    expect((await queue('follow-up').getWaiting()).map(({ name }) => name).sort()).toEqual([
      'from flow',
      'from hook',
      'from job',
    ]);
    expect(
      exit.report.phases.find(({ name }) => name === 'connections').drains.map(({ name }) => name),
    ).toEqual(
      expect.arrayContaining([
        'BullMQ queue work',
        'BullMQ flow producer',
        'BullMQ queue events Listener',
      ]),
    );
    await server.closed();
    // BullMQ names the connections that block, and may cut those.
    const others = server.connections.filter(
      ({ sent }) => /\binfo\b/i.test(sent) && !/setname/i.test(sent),
    );
    // Six queues, a flow producer and five workers.
    expect(others.length).toBeGreaterThanOrEqual(12);
    for (const { lastBytes } of others) expect(String(lastBytes)).toMatch(/quit/i);
  });

  it('leave no handle open after app.close()', async () => {
    const { app, start } = await setUp({ ...ALL_CLOSED, noQueueEvents: REGISTERS_TWICE });
    const job = await start('sandboxed', 'job');
    app.signal('SIGWINCH');
    await app.saw('after Http');
    app.open('job');
    expectClean(await app.waitForExit());
    expect(await job()).toMatchObject({ state: 'completed' });
  });

  it('holds inline workers until init, and awaits a job that a provided one took before it', async () => {
    const { env, queue } = keyspace();
    const job = await queue('provided').add('early', {});
    const inline = await queue('inline').add('held', {});
    const app = await fixture(
      'bullmq',
      { provided: true, slowFactory: true },
      { env, ready: 'at early' },
    );
    expect(await inline.getState()).toBe('waiting');
    ['factory', 'held'].forEach(app.open);
    await Promise.all([app.waitForOutput('@ ready'), app.saw('past held')]);
    app.signal();
    await app.waitForOutput('waiting for BullMQ worker provided');
    app.open('early');
    expectClean(await app.waitForExit());
    expect(await job.getState()).toBe('completed');
  });

  it('lets a hook pause and close its worker, as it did before', async () => {
    expectClean(
      await (await setUp({ closesItself: true }, { SHUTDOWN_GRACE_MS: 'Infinity' })).app.stop(),
    );
  });

  it('may report a rate limit, which is no fault', async () => {
    const { app, start } = await setUp({ worker: { limiter: { max: 100, duration: 1_000 } } });
    const job = await start('work', 'job', { rateLimited: true });
    app.signal();
    await app.saw('after Http');
    app.open('job');
    expectClean(await app.waitForExit());
    expect(await job()).toMatchObject({ state: 'waiting' });
  });

  it('are named if Redis refuses to store their result', async () => {
    const { app, queue, start } = await setUp();
    const job = await start('inline', 'job');
    app.signal();
    await app.saw('after Http');
    await redis().del(queue('inline').toKey('1:lock'));
    app.open('job');
    const exit = await app.waitForExit();
    expect(exit.code).toBe(1);
    expect(faults(exit)).toMatchObject([{ name: 'inline job 1', status: 'failed' }]);
    expect(await job()).toMatchObject({ state: 'active' });
  });

  it('drains an app whose workers were never registered', async () => {
    expectClean(await (await setUp({ manual: 'never' })).app.stop());
  });

  it('fetches nothing after a signal during init', async () => {
    const { env, queue } = keyspace();
    const app = await fixture('bullmq', { slowInit: true }, { env, ready: 'at init' });
    app.signal();
    await app.saw('stopping');
    const jobs = await Promise.all(['work', 'inline'].map((name) => queue(name).add('job', {})));
    app.open('init');
    expectClean(await app.waitForExit());
    for (const job of jobs) expect(await job.getState()).toBe('waiting');
  });

  itSince(
    'bullmq',
    '5.55',
    "finishes a scheduler's tick, and neither loses nor doubles the next",
    async () => {
      const { app, queue } = await setUp();
      await queue('work').upsertJobScheduler(
        'yearly',
        { pattern: '0 0 1 1 *', immediately: true },
        { name: 'tick' },
      );
      await app.saw('at tick');
      app.signal();
      await app.saw('after Http');
      app.open('tick');
      expectClean(await app.waitForExit());
      expect(
        await queue('work').getJobCounts('completed', 'delayed', 'waiting', 'active'),
      ).toMatchObject({ completed: 1, delayed: 1, waiting: 0, active: 0 });
    },
  );

  it('waits past every cap when graceMs is Infinity', async () => {
    const config = {
      cappedMs: 100,
      options: { graceMs: 500, forceExitMarginMs: 100, phases: { jobs: { timeoutMs: 100 } } },
    };
    const { app, start } = await setUp(config, { SHUTDOWN_GRACE_MS: ' Infinity ' });
    const jobs = [
      await start('capped', 'a', { onAbort: 'throw' }),
      await start('work', 'b', { onAbort: 'throw' }),
    ];
    app.signal();
    await app.waitForOutput('waiting for capped worker (capped job 1)');
    ['a', 'b'].forEach(app.open);
    const exit = await app.waitForExit();
    expectClean(exit);
    for (const job of jobs) expect(await job()).toMatchObject({ state: 'completed' });
    expect(exit.report.phases.map(({ budgetMs }) => budgetMs)).toEqual(
      exit.report.phases.map(() => null),
    );
  });
});

// Later versions fetch a marker, and move the job in a second step.
if (!hasVersion('bullmq', '5'))
  it('returns a job unstarted, however late BullMQ 4 gets the answer to its last fetch', async () => {
    const { env, queue } = keyspace();
    const ofWork = /brpoplpush\s+\S+\s+\S+:work:wait/i;
    const server = await relay(process.env.REDIS_URL, { holdAfter: ofWork });
    const fetching = server.heard(ofWork);
    const app = await fixture(
      'bullmq',
      { noJobSignal: true },
      { env: { ...env, REDIS_URL: server.url } },
    );
    await fetching;
    const job = await queue('work').add('late', {});
    expect(await job.getState()).toBe('active');
    app.signal();
    await app.waitForOutput('waiting for BullMQ worker work (a last fetch');
    server.release();
    const exit = await app.waitForExit();

    expectClean(exit);
    expect(said(exit)).not.toContain('at late');
    expect(UNSTARTED).toContain(await job.getState());
  });

it('warns once, and only of a BullMQ that cannot hand a job back', async () => {
  const { app } = await setUp();
  const warnings =
    app.output.match(/WARN.*BullMQ \d\S+ cannot hand a running job back.*5\.55/g) ?? [];
  expect(warnings).toHaveLength(HANDS_BACK ? 0 : 1);
});

describe('a job that overruns', () => {
  const expectNamed = (exit, queueName: string) => {
    expect(exit.code).toBe(1);
    expect(faults(exit)).toMatchObject([
      { status: 'timed-out', pending: { items: [`${queueName} job 1`] } },
    ]);
  };

  if (!HANDS_BACK) {
    it('stays locked for the stall check, and is named', async () => {
      const { app, start } = await setUp({ options: JOBS_CAP });
      const job = await start('work', 'job');
      expectNamed(await app.stop(), 'work');
      expect(await job()).toMatchObject({ state: 'active' });
    });
    return;
  }

  it.each([
    ['work', 'deadline'],
    ...(HAS_JOB_SIGNAL ? ['work', 'scoped', 'inline'].map((name) => [name, 'throw']) : []),
  ])('on %s that gives up (%s) goes back with no attempt spent', async (queueName, onAbort) => {
    const { app, queue, start } = await setUp({ options: JOBS_CAP });
    const job = await start(queueName, 'job', { onAbort });
    const exit = await app.stop();
    expectNamed(exit, queueName);
    expectOrder(exit, ['aborted job', 'destroy']);
    expect(await job()).toEqual(HANDED_BACK);
    expect(await queueEvents(queue(queueName))).not.toContain('failed');
  });

  it('goes back although another could not', async () => {
    const { app, queue, start } = await setUp({ options: JOBS_CAP, worker: { concurrency: 2 } });
    const [stuck, other] = [await start('work', 'a'), await start('work', 'b')];
    await redis().del(queue('work').toKey('1:lock'));
    const { output } = await app.stop();
    expect(output).toContain('work job 1 failed: It could not go back to its queue');
    expect([await stuck(), await other()]).toMatchObject([{ state: 'active' }, HANDED_BACK]);
  });

  it.each(['unrecoverable', 'subclass'])(
    'still fails by UnrecoverableError (%s)',
    async (onAbort) => {
      const { app, start } = await setUp({ options: JOBS_CAP });
      const job = await start('work', 'job', { onAbort });
      expectNamed(await app.stop(), 'work');
      expect(await job()).toMatchObject({ state: 'failed' });
    },
  );

  it.each([false, true])(
    'and ignores its signal keeps its lock, and goes back last (shared connection: %s)',
    async (sharedConnection) => {
      const config = {
        sharedConnection,
        hold: 'Sockets',
        worker: { lockDuration: 2_000 },
        options: JOBS_CAP,
      };
      const { app, queue, start } = await setUp(config);
      const job = await start('work', 'job');
      app.signal();
      await app.waitForOutput('waiting for after Sockets');
      expect(await redis().exists(queue('work').toKey('1:lock'))).toBe(1);
      expect(await job()).toMatchObject({ state: 'active' });
      app.open('hold');
      expectNamed(await app.waitForExit(), 'work');
      expect(await job()).toEqual(HANDED_BACK);
    },
  );

  it('in a sandbox goes back after its child has ended', async () => {
    const { app, start } = await setUp({ options: JOBS_CAP });
    const job = await start('sandboxed', 'job');
    const exit = await app.stop();
    expectNamed(exit, 'sandboxed');
    expect(exit.survivors).toEqual([]);
    expect(await job()).toEqual(HANDED_BACK);
  });

  itSince(
    'bullmq',
    '5.64',
    'is neither aborted nor handed back with maxStalledCount: 0',
    async () => {
      const { app, start } = await setUp({ options: JOBS_CAP, worker: { maxStalledCount: 0 } });
      const job = await start('work', 'job', { onAbort: 'throw' });
      const exit = await app.stop();
      expectNamed(exit, 'work');
      expect(said(exit)).not.toContain('aborted job');
      expect(await job()).toMatchObject({ state: 'active' });
    },
  );

  it('is not handed back under app.close(), where it goes on to complete', async () => {
    const { app, start } = await setUp({ ...ALL_CLOSED, options: JOBS_CAP });
    const job = await start('inline', 'job');
    app.signal('SIGWINCH');
    await app.saw('closed');
    expect(await job()).toMatchObject({ state: 'active' });
    app.open('job');
    expect(await app.waitForExit()).toMatchObject({ code: 0, report: { ok: false } });
    expect(await job()).toMatchObject({ state: 'completed' });
  });

  if (!HAS_JOB_SIGNAL) return;

  it("gets its signal through Sentry's wrapper", async () => {
    const { app, start } = await setUp({ options: JOBS_CAP }, {}, (await sink()).dsn);
    const job = await start('work', 'job', { onAbort: 'throw' });
    expect(said(await app.stop())).toContain('aborted job');
    expect(await job()).toEqual(HANDED_BACK);
  });

  it("its WorkerHost's own timeout aborts only that worker's jobs", async () => {
    const { app, start } = await setUp({ cappedMs: 2_000 });
    const capped = await start('capped', 'a', { onAbort: 'throw' });
    const other = await start('work', 'b', { onAbort: 'throw' });
    app.signal();
    await app.saw('after Http');
    app.open('b');
    const exit = await app.waitForExit();
    expectNamed(exit, 'capped');
    expect(said(exit)).not.toContain('deadline');
    expect([await capped(), await other()]).toMatchObject([HANDED_BACK, { state: 'completed' }]);
  });
});
