import { Inject, Injectable, Optional } from '@nestjs/common';
import { openJob } from '../../integrations/bullmq/resumable-job.js';
import { SameInEveryCopy } from './support/across-copies.js';
import { log } from '../../kit/src/log.js';
import { checkKeys, show } from './options/checks.js';
import { ShutdownService } from './shutdown.service.js';
import { assertSurvivesJson } from './resumable/checkpoint.js';
import { forEachItem } from './resumable/for-each.js';
import { Resumption } from './resumable/resumption.js';

/** The BullMQ `Job` that a processor was given. */
interface RunningJob {
  readonly id?: string;
  updateProgress(progress: object): Promise<void>;
}

const WHERE = 'ResumableJobs.forEach';

/**
 * Lets a long BullMQ job stop in a moment when the app shuts down, and go on from its checkpoint
 * on any worker. That spends no attempt. Work is done at least once: after a SIGKILL, what came
 * after the last checkpoint is repeated. A job allows one call of `forEach` or `run`.
 */
@SameInEveryCopy('ResumableJobs')
@Injectable()
export class ResumableJobs {
  /** A unit test with `testJob` needs no argument. */
  constructor(@Optional() @Inject(ShutdownService) private readonly shutdown?: ShutdownService) {}

  /**
   * Calls `handler` for each item that is not done yet. If the items or their order differ from
   * those of the checkpoint, it starts over. An item that throws fails the job once the other
   * running items have settled, and a retry resumes.
   */
  async forEach<T>(
    job: RunningJob,
    items: readonly T[],
    handler: (item: T) => unknown,
    options: {
      /** How many items run at once. Default: 1. */
      concurrency?: number;
      /** How many items are done between two checkpoints. Default: 10. */
      checkpointEvery?: number;
      /** Whether to report `{ completed, total, checkpointedAt }` as progress. Default: true. */
      progress?: boolean;
    } = {},
  ): Promise<void> {
    checkKeys(WHERE, 'option', options, ['concurrency', 'checkpointEvery', 'progress']);
    const concurrency = readCount('concurrency', options.concurrency ?? 1);
    const checkpointEvery = readCount('checkpointEvery', options.checkpointEvery ?? 10);
    const list: unknown = items;
    if (!Array.isArray(list)) {
      throw new TypeError(`${WHERE}: items is not an array. Spread it into one, or use run().`);
    }
    const total = items.length;
    const onSaved = (completed: number): unknown =>
      options.progress !== false &&
      job.updateProgress({ completed, total, checkpointedAt: new Date().toISOString() });

    const plan = { items: [...items], handler, concurrency, checkpointEvery, onSaved };
    const run = new Resumption(await openJob(job, this.shutdown?.stopSignal));
    await run.guard(() => forEachItem(run, plan));
  }

  /**
   * The general form, for paging or steps. `cursor` is the last one saved, and `undefined` at
   * first. `await checkpoint(next)` saves, and then throws if the app is stopping.
   */
  async run<Cursor, Result = unknown>(
    job: RunningJob,
    work: (state: {
      cursor: Cursor | undefined;
      checkpoint: (next: Cursor) => Promise<void>;
    }) => Promise<Result>,
  ): Promise<Result> {
    const run = new Resumption(await openJob(job, this.shutdown?.stopSignal));
    const checkpoint = async (cursor: Cursor): Promise<void> => {
      assertSurvivesJson(cursor);
      await run.save({ version: 1, kind: 'cursor', cursor });
      if (!run.mustStop) return;
      log.info(`Handing back ${run.name} at its checkpoint`);
      run.interrupt();
    };
    return run.guard(async () => {
      const saved = await run.load('cursor');
      if (run.mustStop) run.interrupt();
      if (saved) log.info(`Resuming ${run.name} from its checkpoint`);
      return work({ cursor: saved?.cursor as Cursor | undefined, checkpoint });
    });
  }
}

function readCount(field: string, value: number): number {
  if (Number.isInteger(value) && value >= 1) return value;
  throw new RangeError(`${WHERE}: ${field} is ${show(value)}. Give a whole number, 1 or more.`);
}
