import {
  versionWithoutHandBack,
  waitingError,
  type Job,
  type Worker,
} from '../integrations/bullmq/internals.js';
import { JOB_RUN, type JobRun } from '../integrations/bullmq/job-run.js';
import { log } from '../support/log.js';
import type { Checkpoint, CheckpointStore } from './checkpoint.js';
import { redisStore, type StoredJob } from '../integrations/bullmq/checkpoint-store.js';
import { TEST_SEAT, type TestSeat } from '../support/job-symbols.js';

interface RunningJob extends Job, StoredJob {
  readonly queueName: string;
  readonly queue: StoredJob['queue'] & {
    readonly opts: { maxStartedAttempts?: number };
    pause(doNotWait: boolean): Promise<void>;
  };
  readonly [JOB_RUN]?: Pick<JobRun, 'verdict'>;
  readonly [TEST_SEAT]?: TestSeat;
}

const opened = new WeakSet<object>();
const warnedWorkers = new WeakSet<object>();

/** One run of a resumable job: its checkpoint, and the two ways in which it stops early. */
export class Resumption {
  private stopped?: JobRun['verdict'];

  private constructor(
    private readonly job: RunningJob,
    private readonly store: CheckpointStore,
    readonly stopSignal: AbortSignal | undefined,
  ) {}

  static async open(given: object, stopSignal: AbortSignal | undefined): Promise<Resumption> {
    const job = given as RunningJob;
    if (typeof (job as Partial<RunningJob> | undefined)?.token !== 'string') {
      throw new Error(
        'ResumableJobs: this is not a running job. Pass the job that process() was given, ' +
          'or in a unit test use testJob() from nestjs-drain/testing.',
      );
    }
    if (opened.has(job)) {
      throw new Error(
        'ResumableJobs: a job has one checkpoint, so it allows one forEach() or run(). ' +
          'Use a single run(), with the step in its cursor.',
      );
    }
    opened.add(job);

    const seat = job[TEST_SEAT];
    if (seat) return new Resumption(job, seat.store, seat.stopSignal);
    const version = versionWithoutHandBack(job.queue as Pick<Worker, 'scripts'>);
    if (version) {
      throw new Error(
        `ResumableJobs: BullMQ ${version} cannot hand a job back. Use 5.55 or later.`,
      );
    }
    if (job.queue.opts.maxStartedAttempts && !warnedWorkers.has(job.queue)) {
      warnedWorkers.add(job.queue);
      log.warn(
        `The worker of ${job.queueName} sets maxStartedAttempts, and each hand-back counts ` +
          'towards it. Remove it, or allow for every deploy during a job.',
      );
    }
    return new Resumption(job, await redisStore(job), stopSignal);
  }

  get name(): string {
    return `${this.job.queueName} job ${this.job.id}`;
  }

  /** Whether to start nothing new. */
  get mustStop(): boolean {
    return this.stopped !== undefined || this.stopSignal?.aborted === true;
  }

  /** A checkpoint that this release or this call cannot use counts as none: nothing is skipped. */
  async load<K extends Checkpoint['kind']>(
    kind: K,
  ): Promise<(Checkpoint & { kind: K }) | undefined> {
    const json = await this.store.load();
    if (json === undefined) return undefined;
    const saved = JSON.parse(json) as Checkpoint;
    if (saved.version === 1 && saved.kind === kind) return saved as Checkpoint & { kind: K };
    log.warn(`${this.name} has a checkpoint of another version or kind, so it starts over`);
    return undefined;
  }

  /** Throws if the lock is lost. */
  async save(checkpoint: Checkpoint): Promise<void> {
    if (this.stopped === 'lock lost' || !(await this.store.save(JSON.stringify(checkpoint)))) {
      this.stop('lock lost');
    }
  }

  interrupt(): never {
    this.stop(this.stopped ?? 'interrupted');
  }

  /**
   * Runs the job's work. Once the run has stopped early, it throws whatever the work made of
   * that, so a `catch` inside the work cannot turn it into a result.
   */
  async guard<T>(work: () => Promise<T>): Promise<T> {
    try {
      const result = await work();
      if (!this.stopped) return result;
    } catch (error) {
      if (!this.stopped) throw error;
    }
    // A drained worker hands the job back itself, after the processor's own clean-up.
    if (this.stopped === 'interrupted' && !this.job[JOB_RUN]) {
      await this.job.queue.pause(true);
      await this.job.moveToWait(this.job.token);
    }
    this.interrupt();
  }

  private stop(why: NonNullable<JobRun['verdict']>): never {
    if (why === 'lock lost' && this.stopped !== why) {
      log.warn(`${this.name} lost its lock, so this worker stops and leaves it to its new owner`);
    }
    this.stopped = why;
    const run = this.job[JOB_RUN];
    if (run) run.verdict = why;
    throw waitingError(`${this.name} stops here (${why}). Let this error through.`);
  }
}
