import { giveUpAfter } from '../../engine/budget.js';
import { within } from '../../engine/clock.js';
import { Overrun } from '../../engine/drain.js';
import { describeError } from '../../engine/report.js';
import { log } from '../../support/log.js';
import { clock } from '../../support/clock.js';
import { WorkSet } from '../../engine/ledger.js';
import { LAST_DELIVERY_CAP_MS, type Host } from '../../contract/integration.js';
import {
  cutConnections,
  dropErrorsAfterClose,
  versionWithoutHandBack,
  waitingError,
  type Job,
  type Worker,
} from './internals.js';
import { JOB_RUN, type JobRun } from './job-run.js';

/** A processor that throws one of these has moved its job itself. */
const MOVED = ['DelayedError', 'WaitingError', 'WaitingChildrenError', 'RateLimitError'];

/** One BullMQ worker through a shutdown: stop fetching, wait, give up, hand back, close. */
export class DrainedWorker {
  private readonly running = new WorkSet<JobRun>();
  /** Jobs that the deadline cut short. */
  private readonly cutShort = new Set<string>();
  private hasGivenUp = false;
  private isAwaited = true;
  private finishedFetching: Promise<unknown> = Promise.resolve();
  private closing?: Promise<void>;
  private allowClose?: () => void;

  constructor(
    private readonly worker: Worker,
    private readonly host: Host,
  ) {
    host.patches.wrap(worker, 'processJob', (processJob) => (job, token, ...rest) => {
      const run = this.runOf(job, token);
      if (this.closing && !this.runsLateJobs) return this.returnUnstarted(run);
      Reflect.set(job, JOB_RUN, run);
      this.running.add(run);
      const processing = processJob(job, token, ...rest);
      const end = (): void => this.running.delete(run);
      processing.then(end, end);
      return processing;
    });
    host.patches.wrap(worker, 'callProcessJob', (callProcessJob) => async (job, token, signal) => {
      const run = (job as Job & { [JOB_RUN]?: JobRun })[JOB_RUN];
      if (!run) return callProcessJob(job, token, signal);

      let result: unknown;
      try {
        result = await callProcessJob(job, token, signal);
      } catch (error) {
        if (!run.verdict) return this.onError(run, error);
      }
      if (run.verdict === 'lock lost') throw waitingError(`${run.name} has another owner`);
      return run.verdict ? this.handBack(run) : result;
    });
  }

  /** A worker that allows no stall is one whose owner wants no second run of a job. */
  private get mayRerun(): boolean {
    return this.worker.opts.maxStalledCount !== 0 && !versionWithoutHandBack(this.worker);
  }

  /**
   * A fetch that was under way at the signal can still bring a job, which goes back unstarted.
   * Where that would count as one of its allowed starts, it runs, if anything will wait for it.
   */
  private get runsLateJobs(): boolean {
    return this.isAwaited && Boolean(this.worker.opts.maxStartedAttempts);
  }

  /** A worker that is a provider starts before init, so BullMQ may know of a job that we do not. */
  private get isBusy(): boolean {
    return this.running.size > 0 || Boolean(this.worker.lockManager?.getActiveJobCount());
  }

  pending(): string[] {
    return [...new Set([...this.cutShort, ...this.running.names()])];
  }

  /**
   * `close()` is the one call that stops fetching at once and for good. It is held between its
   * wait for the jobs and its closing of the connection, which event handlers still need.
   */
  stopFetching(): void {
    if (this.closing) return;
    const { worker } = this;
    const { patches } = this.host;
    const allowed = new Promise<void>((resolve) => (this.allowClose = resolve));
    const jobsDone = (): Promise<void> => this.running.idle();
    const finished = new Promise<void>((resolve) => {
      const isHeld = patches.wrap(
        worker,
        'whenCurrentJobsFinished',
        (wait) => async (reconnect) => {
          // Only close() passes false. The other caller is the app's own pause().
          if (reconnect !== false) return jobsDone();
          await wait(false).finally(resolve);
          await allowed;
        },
      );
      if (!isHeld) resolve();
    });
    // Some versions leave their loop at once, and would drop such a job with its lock held.
    patches.wrap(worker, 'nextJobFromJobData', (build) => async (...args) => {
      const job = await build(...args);
      if (!job?.token || this.runsLateJobs) return job;
      return this.returnUnstarted(this.runOf(job, job.token));
    });
    dropErrorsAfterClose(worker);
    // In BullMQ 5, a stall check that ends after the close sets its timer, which holds the process.
    worker.once('closed', () => (worker.opts.stalledInterval = 0));
    this.closing = worker.close();
    this.finishedFetching = Promise.race([finished, this.closing]);
    // A hook that closes the worker itself would otherwise wait for a later step, and so for good.
    patches.set(worker, 'close', jobsDone);
  }

  async awaitJobs(budgetMs: number, timeUp: AbortSignal): Promise<void> {
    this.stopFetching();
    const cancel = clock.after(giveUpAfter(budgetMs), () => this.giveUp());
    timeUp.onabort = () => (this.isAwaited = false);
    do {
      await this.running.idle();
      await within(clock, Math.min(LAST_DELIVERY_CAP_MS, budgetMs / 2), this.finishedFetching);
    } while (this.isAwaited && this.isBusy);
    cancel();
    this.isAwaited = false;
    if (this.cutShort.size > 0) throw new Overrun(this.pending());
  }

  /** Aborts the jobs' signals. From now on, a job that throws goes back to its queue. */
  giveUp(): void {
    if (this.hasGivenUp) return;
    this.hasGivenUp = true;
    if (!this.mayRerun) return;
    // Jobs have a signal from BullMQ 5.64 on.
    this.worker.cancelAllJobs?.('The shutdown deadline has come');
  }

  /** A worker with a job still running stays open and renews its lock, and closes when it ends. */
  async close(timeUp: AbortSignal): Promise<void> {
    this.stopFetching();
    this.allowClose?.();
    if (this.isBusy) return;
    timeUp.onabort = () => cutConnections(this.worker);
    await this.closing;
  }

  /** The process is about to end, so jobs that ignored the deadline can run elsewhere at once. */
  async returnRunningJobs(): Promise<void> {
    const runs = this.running.values();
    if (runs.length === 0) return;
    // The app may have shared its connection with the worker, and closed it by now.
    const { connection } = this.worker.opts;
    await connection?.ping?.().catch(() => connection.connect?.());
    const children = Object.values(this.worker.childPool?.retained ?? {});
    await Promise.all(children.map((child) => child.kill('SIGKILL')));
    if (this.mayRerun) await Promise.all(runs.map((run) => this.moveToWait(run)));
  }

  private runOf(job: Job, token: string): JobRun {
    return { name: `${this.worker.name} job ${job.id}`, job, token };
  }

  private async returnUnstarted(run: JobRun): Promise<undefined> {
    await this.running.during(run, this.moveToWait(run));
  }

  private onError(run: JobRun, error: unknown): Promise<never> {
    const { name } = describeError(error);
    if (!this.hasGivenUp || MOVED.includes(name)) throw error;
    this.cutShort.add(run.name);
    if (!this.mayRerun || name === 'UnrecoverableError') throw error;
    log.warn(`${run.name} gave up at the deadline, and goes back to its queue`);
    return this.handBack(run);
  }

  private async handBack(run: JobRun): Promise<never> {
    await this.moveToWait(run);
    throw waitingError(`${run.name} went back to its queue`);
  }

  /** If this fails the job stays locked, and BullMQ's stall check recovers it. */
  private moveToWait(run: JobRun): Promise<unknown> {
    const { job, token } = run;
    // Before 5.41, the one way back is to be due at once.
    const move = (): Promise<unknown> =>
      'moveToWait' in job ? job.moveToWait(token) : (job as Job).moveToDelayed(Date.now(), token);
    return (run.handingBack ??= move().catch((error: unknown) => {
      this.cutShort.add(run.name);
      log.error(`${run.name} could not go back to its queue: ${describeError(error).message}`);
    }));
  }
}
