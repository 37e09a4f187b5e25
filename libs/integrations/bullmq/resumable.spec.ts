import checkpoints from './checkpoints-v1.json';
import { expectClean, fixture, hasVersion, said } from '../../../test/support/apps';
import { sink } from '../../../test/support/http';
import { keyspace, queueEvents, redis } from '../../../test/support/stores';

const FIELD = 'nestjs-drain:checkpoint';
const range = (from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, index) => from + index);
const did = (...runs) =>
  runs.flatMap((run) =>
    said(run).flatMap((event) => (event.startsWith('did ') ? Number(event.slice(4)) : [])),
  );
const sorted = (items: number[]) => [...items].sort((a, b) => a - b);

function setUp() {
  const { env, queue: queueOf } = keyspace();
  const queue = queueOf('long');
  const start = ({ dsn = undefined, ...config }: Record<string, unknown> = {}) =>
    fixture('resumable', config, { env, dsn: dsn as string });
  const checkpoint = async () => JSON.parse(await redis().hget(queue.toKey('1'), FIELD));

  /** Sends SIGTERM while those items run. */
  const interrupt = async (holdAt: number[], config = {}) => {
    const app = await start({ holdAt, ...config });
    await Promise.all(holdAt.map((item) => app.saw(`at item ${item}`)));
    app.signal();
    await app.saw('stopping');
    for (const item of holdAt) app.open(`item ${item}`);
    const exit = await app.waitForExit();
    expectClean(exit);
    return exit;
  };
  const finish = async (config = {}) => {
    const app = await start(config);
    await app.saw('completed');
    return app.stop();
  };
  return { queue, start, checkpoint, interrupt, finish };
}

const IS_SUPPORTED = hasVersion('bullmq', '5.55');
const describeEach = <T>(cases: T[], name: string, body: (one: T) => void) =>
  IS_SUPPORTED && describe.each(cases)(name, body);

if (!IS_SUPPORTED) {
  it('on an older BullMQ, fails the job with the version that it needs', async () => {
    const { queue, start } = setUp();
    await queue.add('list', { count: 3 });
    await (await start()).saw('failed');
    expect((await queue.getJob('1')).failedReason).toContain('Use 5.55 or later');
  });
}

describeEach(['list', 'cursor'], 'a resumable job over a %s', (kind) => {
  it('goes back to its place with nothing spent, and then does each item once', async () => {
    const { queue, checkpoint, interrupt, finish } = setUp();
    await queue.add(kind, { count: 30, meddle: true });
    await queue.add(kind, { count: 0 });
    const first = await interrupt([13]);

    expect(did(first)).toEqual(range(1, 13));
    expect(said(first).filter((event) => /^(failed|error|completed)/.test(event))).toEqual([]);
    expect((await queue.getWaiting()).map(({ id }) => id)).toEqual(['1', '2']);
    expect(await queue.getJob('1')).toMatchObject({ attemptsMade: 0, stalledCounter: 0 });

    const second = await finish();
    expect(did(second)).toEqual(range(14, 30));
    expect(second.output).toContain(
      kind === 'list' ? '17 of 30 items remain' : 'Resuming long job 1',
    );
    expect((await queueEvents(queue)).filter((event) => /failed|stalled/.test(event))).toEqual([]);
    expect(await checkpoint()).toBeNull();
  });

  it.each([true, 'and wraps'])('cannot be completed or failed by a catch (%s)', async (catches) => {
    const { queue, interrupt } = setUp();
    const job = await queue.add(kind, { count: 5, catches });
    const exit = await interrupt([2]);
    expect(said(exit)).toContain('caught WaitingError');
    expect(said(exit).filter((event) => /^(failed|error|completed)/.test(event))).toEqual([]);
    expect(await job.getState()).toBe('waiting');
  });

  it('neither overwrites a newer checkpoint nor carries on after losing its lock', async () => {
    const { queue, start, checkpoint } = setUp();
    const job = await queue.add(kind, { count: 30, catches: true });
    const app = await start({ holdAt: [3], forEach: { checkpointEvery: 1 } });
    await app.saw('at item 3');
    await redis()
      .multi()
      .set(queue.toKey('1:lock'), 'a new owner')
      .hset(queue.toKey('1'), FIELD, '"newer"')
      .exec();
    app.open('item 3');
    await app.saw('caught WaitingError');

    expect(did(await app.stop())).toEqual([1, 2, 3]);
    expect(await checkpoint()).toBe('newer');
    expect(await job.getState()).toBe('active');
  });

  it('resumes from a checkpoint of format 1, and writes that format', async () => {
    const { queue, checkpoint, interrupt } = setUp();
    await queue.add(kind, { count: 5 });
    await redis().hset(queue.toKey('1'), FIELD, JSON.stringify(checkpoints[kind]));
    const resumesAt = kind === 'list' ? 2 : 4;
    expect(did(await interrupt([resumesAt]))).toEqual([resumesAt]);
    expect(await checkpoint()).toEqual({
      ...checkpoints[kind],
      ...(kind === 'list' ? { pending: [] } : { cursor: { page: 5 } }),
    });
  });
});

describeEach(['forEach'], '%s', () => {
  it('is no error to Sentry when it goes back, wrapped or not, while a failed item is one', async () => {
    const { queue, interrupt } = setUp();
    const { dsn, errors } = await sink();
    await queue.add('list', { count: 1, failAt: 1 });
    await queue.add('list', { count: 5, catches: 'and wraps' });
    await interrupt([2], { dsn });
    // Older versions of Sentry do not instrument BullMQ.
    expect(errors()).toEqual(hasVersion('@sentry/nestjs', '10.50') ? ['item 1 broke'] : []);
  });

  it('starts over, with a warning, from a checkpoint that is damaged', async () => {
    const { queue, start } = setUp();
    const { list } = checkpoints;
    const damaged = [
      '',
      'null',
      '{"version":1,"ki',
      ...[{ next: 99 }, { next: -2 }, { pending: [7] }, { pending: null }].map((fault) =>
        JSON.stringify({ ...list, ...fault }),
      ),
    ];
    for (const json of damaged) {
      const { id } = await queue.add('list', { count: 5 });
      await redis().hset(queue.toKey(id), FIELD, json);
    }
    const app = await start();
    await app.waitForOutput(new RegExp(`(@ completed[^]*){${damaged.length}}`));
    expect(did(app)).toEqual(damaged.flatMap(() => range(1, 5)));
    expect(app.output.match(/so it starts over/g)).toHaveLength(damaged.length);
  });

  it('does each item once with concurrency, and reports progress', async () => {
    const { queue, interrupt, finish } = setUp();
    const config = { forEach: { concurrency: 3 } };
    await queue.add('list', { count: 40 });
    const first = await interrupt([2, 9, 21], config);
    expect((await queue.getJob('1')).progress).toEqual({
      completed: 21,
      total: 40,
      checkpointedAt: expect.stringMatching(/^\d{4}-.*Z$/),
    });
    expect(sorted(did(first, await finish(config)))).toEqual(range(1, 40));
  });

  it('retries from the checkpoint, after the other running items have settled', async () => {
    const { queue, start } = setUp();
    await queue.add('list', { count: 8, failAt: 4 }, { attempts: 2 });
    const app = await start({ holdAt: [2], forEach: { concurrency: 2, progress: false } });
    await app.saw('did 3');
    app.open('item 2');
    await app.saw('completed');
    expect(said(app).filter((event) => /^did|failed/.test(event))).toEqual([
      'did 1',
      'did 3',
      'did 2',
      'failed',
      ...range(4, 8).map((item) => `did ${item}`),
    ]);
    expect(await queue.getJob('1')).toMatchObject({ attemptsMade: 2, progress: 0 });
  });

  it('after SIGKILL repeats only the items since the last checkpoint', async () => {
    const { queue, start, finish } = setUp();
    await queue.add('list', { count: 40 });
    const app = await start({
      holdAt: [26],
      worker: { lockDuration: 1_000, stalledInterval: 200 },
    });
    await app.saw('at item 26');
    expect(did(await app.kill())).toEqual(range(1, 25));
    expect(did(await finish({ worker: { stalledInterval: 200 } }))).toEqual(range(21, 40));
  });

  it('keeps what is done when one item outlasts the shutdown', async () => {
    const { queue, start, finish } = setUp();
    await queue.add('list', { count: 8 });
    const app = await start({ holdAt: [4], options: { phases: { jobs: { timeoutMs: 500 } } } });
    await app.saw('at item 4');
    expect(await app.stop()).toMatchObject({ code: 1 });
    expect(did(await finish())).toEqual(range(4, 8));
  });

  it('starts over when the list differs, and warns of maxStartedAttempts', async () => {
    const { queue, interrupt, finish } = setUp();
    await queue.add('list', { count: 6 });
    await interrupt([3]);
    const second = await finish({ reverse: true, worker: { maxStartedAttempts: 5 } });
    expect(did(second)).toEqual(range(1, 6).reverse());
    expect(second.output).toMatch(/sets maxStartedAttempts[^]*differ from those of its checkpoint/);
  });

  it('works on a worker that the module has not found, and leaves nothing when the job is removed', async () => {
    const { queue, checkpoint, interrupt } = setUp();
    const job = await queue.add('list', { count: 6 });
    expect(did(await interrupt([3], { handMade: true }))).toEqual([1, 2, 3]);
    expect(await job.getState()).toBe('waiting');
    expect(await checkpoint()).toMatchObject({ next: 3 });
    await job.remove();
    expect(await redis().keys(`${queue.toKey('1')}*`)).toEqual([]);
  });
});
