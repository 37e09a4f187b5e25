import {
  JOB_RUN,
  TEST_SETUP,
  type StoppableRun,
  type TestSetup,
} from '../../kit/src/job-symbols.js';

/**
 * A job to unit-test a processor that uses `ResumableJobs`, in process and with no Redis.
 * Its data, progress and checkpoint pass through JSON between runs, as they would in a queue.
 */
export function testJob<Job extends { data: unknown }, Result>(
  process: (job: Job) => Promise<Result>,
  data: Job['data'],
  options: {
    /** The job's name. Default: `test`. */
    name?: string;
  } = {},
): {
  /** Runs the job, and shuts down as it saves that many checkpoints. Throws if it ends first. */
  interruptAfter(checkpoints: number): Promise<void>;
  /** Runs the job, from its checkpoint if it has one, to its end. */
  resume(): Promise<Result>;
  /** What the job last reported. */
  readonly progress: unknown;
} {
  const stored = { data: JSON.stringify(data ?? {}), progress: '0' };
  let checkpoint: string | undefined;

  async function runOnce(stopAt: number): Promise<{ result: Result } | 'interrupted'> {
    const stop = new AbortController();
    let saves = 0;
    const setup: TestSetup = {
      stopSignal: stop.signal,
      store: {
        load: () => Promise.resolve(checkpoint),
        save(json) {
          checkpoint = json;
          if (++saves === stopAt) stop.abort();
          return Promise.resolve(true);
        },
      },
    };
    const run: StoppableRun = {};
    const update = (field: keyof typeof stored) => (value: unknown) => {
      stored[field] = JSON.stringify((job[field] = value));
      return Promise.resolve();
    };
    const job = {
      id: '1',
      name: options.name ?? 'test',
      queueName: 'test',
      token: 'test',
      opts: {},
      attemptsMade: 0,
      data: JSON.parse(stored.data) as unknown,
      progress: JSON.parse(stored.progress) as unknown,
      updateData: update('data'),
      updateProgress: update('progress'),
      log: () => Promise.resolve(0),
      [TEST_SETUP]: setup,
      [JOB_RUN]: run,
    };

    try {
      const result = await process(job as unknown as Job);
      return run.stopReason ? 'interrupted' : { result };
    } catch (error) {
      if (run.stopReason) return 'interrupted';
      throw error;
    }
  }

  return {
    async interruptAfter(checkpoints) {
      if (!Number.isInteger(checkpoints) || checkpoints < 1) {
        throw new RangeError(
          `testJob: cannot interrupt after ${checkpoints} checkpoints. Give 1 or more.`,
        );
      }
      if ((await runOnce(checkpoints)) === 'interrupted') return;
      throw new Error(
        `testJob: the job ended before it could be interrupted at checkpoint ${checkpoints}. ` +
          'Give it more to do, or interrupt it earlier.',
      );
    },
    resume: async () => ((await runOnce(Infinity)) as { result: Result }).result,
    get progress(): unknown {
      return JSON.parse(stored.progress) as unknown;
    },
  };
}
