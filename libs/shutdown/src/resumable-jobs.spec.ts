import { Logger } from '@nestjs/common';
import fc from 'fast-check';
import { testJob } from 'nestjs-drain/testing';
import { ResumableJobs } from './resumable-jobs';
import { TEST_SETUP } from '../../kit/src/job-symbols';

const resumable = new ResumableJobs();
const range = (length: number) => Array.from({ length }, (_, index) => index);
const turns = async (count: number) => {
  while (count-- > 0) await undefined;
};

beforeAll(() => Logger.overrideLogger(false));

describe('forEach', () => {
  it('does each item exactly once, wherever it is interrupted, with a checkpoint that stays small', () => {
    const run = fc.record({
      concurrency: fc.integer({ min: 1, max: 8 }),
      checkpointEvery: fc.integer({ min: 1, max: 12 }),
      stopAtStart: fc.nat(20),
    });
    return fc.assert(
      fc.asyncProperty(
        fc.array(fc.nat(30), { maxLength: 80, size: 'max' }),
        fc.array(run, { maxLength: 6 }),
        async (durations, runs) => {
          const done = [];
          let saved: string;
          for (const { stopAtStart, ...options } of [
            ...runs,
            { concurrency: 2, stopAtStart: Infinity },
          ]) {
            const stop = new AbortController();
            let [started, running] = [0, 0];
            const store = {
              load: async () => saved,
              save: async (json) => Boolean((saved = json)),
            };
            const job = {
              token: 't',
              updateProgress: async () => undefined,
              [TEST_SETUP]: { store, stopSignal: stop.signal },
              [Symbol.for('nestjs-drain.job-run')]: {},
            };
            const handler = async (item: number) => {
              expect([stop.signal.aborted, ++running > options.concurrency]).toEqual([
                false,
                false,
              ]);
              if (started++ === stopAtStart) stop.abort();
              await turns(durations[item]);
              running--;
              done.push(item);
            };
            const error = await resumable
              .forEach(job, range(durations.length), handler, options)
              .catch((thrown) => thrown);
            expect(error?.name).toBe(done.length < durations.length ? 'WaitingError' : undefined);
            expect([running, (saved ?? '').length < 150]).toEqual([0, true]);
          }
          expect(done.sort((a, b) => a - b)).toEqual(range(durations.length));
        },
      ),
      { seed: 20_261_225, numRuns: 300 },
    );
  });

  it('tells lists of Maps or bigints apart', async () => {
    const done = [];
    let items = [new Map([[1, 1n]]), new Map([[1, 2n]])];
    const job = testJob(
      (running: never) =>
        resumable.forEach(running, items, (item) => done.push(item.get(1)), { checkpointEvery: 1 }),
      undefined as never,
    );
    await job.interruptAfter(1);
    items = items.toReversed();
    await job.resume();
    expect(done).toEqual([1n, 2n, 1n]);
  });

  it.each([
    [(job) => resumable.forEach(job, [1], () => 0, { concurrency: 0 }), 'concurrency is 0'],
    [
      (job) => resumable.forEach(job, [1], () => 0, { every: 2 } as never),
      'unknown option "every"',
    ],
    [(job) => resumable.forEach(job, new Set() as never, () => 0), 'items is not an array'],
    [() => resumable.forEach({} as never, [1], () => 0), 'this is not a running job'],
    [
      (job) => resumable.forEach(job, [1], () => 0).then(() => resumable.run(job, async () => 0)),
      'allows one forEach() or run()',
    ],
  ])('refuses wrong use %#', (process, message) =>
    expect(testJob(process, {}).resume()).rejects.toThrow(message),
  );
});

describe('run', () => {
  const saving = (cursor: unknown) =>
    testJob(
      (job) => resumable.run(job as never, ({ checkpoint }) => checkpoint(cursor)),
      {},
    ).resume();
  const circular = { self: {} };
  circular.self = circular;

  it.each([
    [undefined, 'cursor is undefined'],
    [{ since: new Date() }, 'cursor.since is a Date'],
    [{ ids: [1, NaN] }, 'cursor.ids.1 is NaN'],
    [[undefined], 'cursor.0 is undefined'],
    [{ id: 1n }, 'cursor.id is a BigInt'],
    [new Set(), 'cursor is a Set'],
    [circular, 'cursor.self is circular'],
  ])('refuses cursor %#, which does not survive JSON', (cursor, message) =>
    expect(saving(cursor)).rejects.toThrow(message),
  );

  it.each([null, 0, '', false, { page: 2, seen: ['a'], token: undefined }])(
    'resumes from the cursor %j',
    async (next) => {
      const job = testJob(
        (running) =>
          resumable.run(running as never, async ({ cursor, checkpoint }) =>
            cursor === undefined ? checkpoint(next).catch(() => 'swallowed') : cursor,
          ),
        {},
      );
      await job.interruptAfter(1);
      expect(await job.resume()).toEqual(next);
    },
  );
});
