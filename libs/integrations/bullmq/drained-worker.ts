import type { Context, Unit, Work } from '../../kit/src/contract/built-in.js';
import type { AwaitedJobs } from '../../kit/src/awaited-jobs.js';
import { JOB_RUN, type StoppableRun } from '../../kit/src/job-symbols.js';
import { log } from '../../kit/src/log.js';
import { beginClose, cutConnections, killSandboxes } from './closing.js';
import { meaningOf, requeue, versionWithoutRequeue, waitingError } from './hand-back.js';
import { hookEarlierJobs, hookJobs } from './job-hooks.js';
import type { Job, Worker } from './shapes.js';
import { LateIntake } from './late-intake.js';

interface JobRun extends Unit, StoppableRun {
  readonly token: string;
  load(): Job | Promise<Job | undefined>;
  /** The state that BullMQ has yet to store for it. */
  unstored?: string;
  /** Whether its processor ended by throwing. */
  hasFailed?: boolean;
  /** The one attempt to return it to its queue. */
  requeuing?: Promise<unknown>;
}

type RunningJob = Job & { [JOB_RUN]?: JobRun };

/** One BullMQ worker through a shutdown: stop fetching, give up, hand back, close. */
export class DrainedWorker {
  private running = 0;
  private closing?: ReturnType<typeof beginClose>;
  private exiting?: Promise<unknown>;
  private readonly seesAllJobs: boolean;
  private readonly lateIntake: LateIntake;

  constructor(
    private readonly worker: Worker,
    private readonly work: Work,
    private readonly context: Context,
    awaited: AwaitedJobs,
    /** Whether it was built a moment ago, and so has no job yet. */
    isNew: boolean,
  ) {
    const host = {
      hasFreeSlot: () => this.running < (worker.opts.concurrency ?? 1),
      returnUnstarted: (job: Job, token: string) =>
        this.returnUnstarted(this.newRun(job.id, token, () => job)),
    };
    this.lateIntake = new LateIntake(worker, host, work, awaited, context);
    hookJobs(worker, context, {
      process: (job: RunningJob, token, next) => {
        const run = this.newRun(job.id, token, () => job);
        if (this.lateIntake.hasTaken(token)) run.stopSignal = this.lateIntake.stopSignal;
        else if (this.closing && !this.runsLateJobs) return this.returnUnstarted(run);
        job[JOB_RUN] = run;
        const end = this.begin(run);
        const processing = next();
        processing.then(end, end);
        return processing;
      },
      call: (job: RunningJob, next) => this.call(job[JOB_RUN], next),
      stored(job: RunningJob, state) {
        const run = job[JOB_RUN];
        if (run?.unstored === state) run.unstored = undefined;
      },
    });
    this.seesAllJobs =
      isNew ||
      hookEarlierJobs(worker, context, (earlier) => {
        const run = this.newRun(earlier.id, earlier.token, () => earlier.load());
        const end = this.begin(run);
        return async (job: RunningJob, store, thrown) => {
          job[JOB_RUN] = run;
          try {
            return (await this.isRequeued(run, thrown)) ? undefined : await store();
          } finally {
            end();
          }
        };
      });
    work.signal.addEventListener('abort', () => {
      if (this.mayRerun) worker.cancelAllJobs?.('The shutdown deadline has come');
    });
  }

  /** A worker that allows no stall is one whose owner wants no second run of a job. */
  private get mayRerun(): boolean {
    return this.worker.opts.maxStalledCount !== 0 && !versionWithoutRequeue(this.worker);
  }

  /**
   * A fetch that was under way at the signal can still bring a job, which goes back unstarted.
   * Where that would count as one of its allowed starts, it runs, if there is still time.
   */
  private get runsLateJobs(): boolean {
    return Boolean(this.worker.opts.maxStartedAttempts) && !this.work.signal.aborted;
  }

  stop(): Promise<unknown> {
    this.closing ??= this.beginClose();
    const { stopped } = this.closing;
    if (this.seesAllJobs) return stopped;
    // Nothing shows how such jobs end, so one that ends after the deadline is taken to have given up.
    const entry = this.work.begin({ name: `jobs of ${this.worker.name}` });
    return stopped.finally(() => entry.end(true));
  }

  /** A worker with a job still running stays open and renews its lock, and closes when it ends. */
  close(): Promise<void> | undefined {
    this.lateIntake.close();
    const closed = this.closing?.finish();
    return this.running > 0 ? undefined : closed;
  }

  cut(): void {
    cutConnections(this.worker);
  }

  private beginClose(): ReturnType<typeof beginClose> {
    const { worker, lateIntake } = this;
    const wasTakingJobs = worker.isRunning() && !worker.isPaused();
    const closing = beginClose(worker, this.context, {
      jobsDone: () => this.work.settled(),
      lastFetch: (end) => this.work.run({ name: 'a last fetch' }, end),
      lateJob: async (job) =>
        this.runsLateJobs || lateIntake.hasTaken(job.token)
          ? job
          : this.returnUnstarted(this.newRun(job.id, String(job.token), () => job)),
      notStored: (job, error) => this.context.fault(`${worker.name} job ${job.id}`, error),
    });
    // The concurrency can be kept only once every running job is known.
    const areJobsKnown = Promise.resolve(this.seesAllJobs || closing.stopped);
    if (wasTakingJobs)
      areJobsKnown.then(
        () => lateIntake.open(),
        () => undefined,
      );
    return closing;
  }

  private newRun(id: string | undefined, token: string, load: JobRun['load']): JobRun {
    const run: JobRun = {
      name: `${this.worker.name} job ${id}`,
      token,
      load,
      requeue: () => this.requeueAtExit(run),
    };
    return run;
  }

  private begin(run: JobRun): () => void {
    const entry = this.work.begin(run);
    this.running++;
    return () => {
      this.running--;
      if (run.unstored && this.closing) {
        this.context.fault(
          run.name,
          new Error(`Redis did not store that it ${run.unstored}, so it may run again`),
        );
      }
      entry.end(run.hasFailed);
    };
  }

  private async call(run: JobRun | undefined, processor: () => Promise<unknown>): Promise<unknown> {
    if (!run) return processor();
    let result: unknown;
    let thrown: { error: unknown } | undefined;
    try {
      result = await processor();
    } catch (error) {
      thrown = { error };
    }
    const isMoved = this.isRequeued(run, thrown);
    if (isMoved && (await isMoved)) throw waitingError(`${run.name} is no longer this worker's`);
    if (thrown) throw thrown.error;
    return result;
  }

  /** Decides what becomes of a job whose processor has ended. False leaves that to BullMQ. */
  private isRequeued(run: JobRun, thrown?: { error: unknown }): false | Promise<true> {
    if (run.stopReason === 'lock lost') return Promise.resolve(true);
    if (run.stopReason) return this.requeue(run).then(() => true);
    const meaning = thrown && meaningOf(thrown.error);
    if (meaning === 'moved') return false;
    run.hasFailed = thrown !== undefined;
    if (!thrown || !this.work.signal.aborted || !this.mayRerun || meaning === 'unrecoverable') {
      run.unstored = thrown ? 'failed' : 'completed';
      return false;
    }
    log.warn(`${run.name} gave up at the deadline, and goes back to its queue`);
    return this.requeue(run).then(() => true);
  }

  private async returnUnstarted(run: JobRun): Promise<undefined> {
    await this.work.run({ name: run.name }, () => this.requeue(run));
  }

  /** The process is about to end, so a job that ignored the deadline can run elsewhere at once. */
  private async requeueAtExit(run: JobRun): Promise<void> {
    // The app may have shared its connection with the worker, and closed it by now.
    const { connection } = this.worker.opts;
    await (this.exiting ??= Promise.allSettled([
      connection?.ping?.().catch(() => connection.connect?.()),
      killSandboxes(this.worker),
    ]));
    if (this.mayRerun) await this.requeue(run);
  }

  /** If this fails the job stays locked, and BullMQ's stall check recovers it. */
  private requeue(run: JobRun): Promise<unknown> {
    return (run.requeuing ??= Promise.resolve(run.load())
      .then((job) => job && requeue(job, run.token))
      .catch((cause: Error) =>
        this.context.fault(
          run.name,
          new Error(`It could not go back to its queue: ${cause.message}`, { cause }),
        ),
      ));
  }
}
