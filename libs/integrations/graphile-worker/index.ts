import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Context, Integration, Work } from '../../kit/src/contract/built-in.js';
import { FLUSH_MS, GOODBYE_MS } from '../../kit/src/limits.js';
import { loadedExports, loadedPaths } from '../../kit/src/loaded-modules.js';
import { log } from '../../kit/src/log.js';

interface Worker {
  getActiveJob(): { id: string; task_identifier: string } | null;
  /** Takes no more jobs, and resolves when the last has ended. */
  release(): Promise<unknown>;
}

interface Pool {
  /** Releases the workers, and then the runner, which closes its connections. */
  gracefulShutdown(reason?: string): Promise<unknown>;
  /** Fails the running jobs, which unlocks them. */
  forcefulShutdown(reason: string): Promise<unknown>;
  _active: boolean;
  readonly _shuttingDown: boolean;
  readonly _workers: Worker[];
  /** Every write of a job's result goes through its `withRetries`, in the versions that do not await that write. */
  readonly _withPgClient: { withRetries?(...args: unknown[]): Promise<unknown> };
}

type Main = { _allWorkerPools?: Pool[] };

/** A runner does not show its pool, and may be kept anywhere. But the library's `main.js` lists all pools. */
function loadedCopies(): Main[] {
  const copies = loadedExports(/graphile-worker.*main\.js$/);
  return copies.length > 0
    ? copies
    : loadedPaths(/@graphile[\\/]logger[\\/]dist[\\/]index\.js$/).flatMap(esmCopyBeside);
}

/**
 * From 0.18 on it is ESM, which Node lists nowhere. Its logger is CommonJS, and so shows that it is
 * loaded. `require` then gives the same copy that the app has imported.
 */
function esmCopyBeside(logger: string): Main[] {
  try {
    const require = createRequire(logger);
    return [require(join(require.resolve('graphile-worker'), '../main.js')) as Main];
  } catch {
    // Another of Graphile's packages has loaded the logger. A runner that is found then gets a warning.
    return [];
  }
}

/**
 * Once its pool has ended, a runner cannot add a job, and its `stop()` rejects. So the pool gets one
 * more worker, which ends only when the app stops the runner, or with the other stores.
 */
class DrainedPool {
  private readonly work: Work;
  private readonly workers: Worker[];
  private readonly writes = new Set<Promise<unknown>>();
  private ended?: Promise<unknown>;
  private unlocked?: Promise<unknown>;
  private hadJobs = false;
  private letEnd!: () => void;
  private readonly mayEnd = new Promise<void>((resolve) => (this.letEnd = resolve));

  constructor(
    private readonly pool: Pool,
    private readonly context: Context,
    private readonly isOfThisApp: boolean,
  ) {
    this.workers = [...pool._workers];
    if (pool._withPgClient.withRetries)
      context.wrap(pool._withPgClient, 'withRetries', (write) => (...args) => {
        const writing = write(...args);
        this.writes.add(writing);
        return writing.finally(() => this.writes.delete(writing));
      });
    this.work = context.source({
      name: 'graphile-worker jobs',
      stop: () => this.stop(),
      countRunning: () => this.workers.filter((worker) => worker.getActiveJob()).length,
    });
    // Before `Database`, since the connections may be those of the app's own pool.
    context.resource({
      name: 'graphile-worker pool',
      phase: 'connections',
      timeoutMs: FLUSH_MS,
      close: () => this.close(),
    });
  }

  private close(): unknown {
    if (this.hasJobs()) return this.context.state.endsProcess && this.unlock();
    // It may have a batch of results to write. Without one, a server that does not answer loses nothing.
    return this.hadJobs
      ? this.end()
      : this.context.wait(this.end(), { ms: GOODBYE_MS / 2, silent: true });
  }

  private hasJobs(): boolean {
    return this.workers.some((worker) => worker.getActiveJob());
  }

  private stop(): void {
    const { pool, context } = this;
    // `app.close()` leaves the process running, and with it the pools of other apps.
    if (!context.state.endsProcess && !(this.isOfThisApp && this.hasJobs())) return;
    if (pool._active && !pool._shuttingDown) this.beginShutdown();
    for (const worker of this.workers) this.finish(worker).catch(() => undefined);
  }

  private beginShutdown(): void {
    const { pool, context } = this;
    const last = { getActiveJob: () => null, release: () => this.mayEnd, nudge: () => false };
    pool._workers.push(last);
    this.ended = pool.gracefulShutdown().catch(() => undefined);
    // Only then does a runner's `stop()` ask the pool, and wait for it before closing the connections.
    pool._active = true;
    void this.ended.then(() => (pool._active = false));
    context.wrap(
      pool,
      'gracefulShutdown',
      () => (reason) => (reason?.includes('due to SIG') ? this.endForListener() : this.end()),
    );
  }

  /** The library's own listener raises the signal again afterwards, which would count as a second Ctrl+C. */
  private async endForListener(): Promise<void> {
    const { state, wait } = this.context;
    await wait(() => state.shutdown !== 'draining', { ms: Infinity, silent: true });
    // A hook may be waiting for `runner.promise`.
    await wait(this.mayEnd, { ms: GOODBYE_MS, silent: true });
    await this.end();
    if (state.ending === 'interrupt') await new Promise(() => undefined);
  }

  private async end(): Promise<void> {
    if (!this.ended) return;
    await this.work.settled();
    // A job that has overrun needs the connections to be unlocked.
    if (this.hasJobs()) await Promise.allSettled(this.workers.map((worker) => worker.release()));
    await this.unlocked;
    this.letEnd();
    await this.ended;
  }

  /** The library does not show how a job ended, so one that runs past the deadline is a fault. */
  private async finish(worker: Worker): Promise<void> {
    const { context, work } = this;
    let isReleased = false;
    const released = worker
      .release()
      .catch(() => undefined)
      .then(() => (isReleased = true));
    // A fetch that is under way may still bring a job. One that stays open may have locked one.
    await work.run({ name: 'a last fetch' }, () =>
      context.wait(() => isReleased || worker.getActiveJob() !== null, {
        ms: FLUSH_MS,
        name: 'The last fetch of graphile-worker',
      }),
    );
    const job = worker.getActiveJob();
    if (!job) return;
    this.hadJobs = true;
    const name = `${job.task_identifier} job ${job.id}`;
    await work.run({ name }, async (deadline) => {
      await released;
      const hasOverrun = deadline.aborted;
      // From 0.17 on, the library does not await the write of the result.
      const written = Promise.allSettled(this.writes);
      await context.wait(written, { ms: FLUSH_MS, name: `The result of ${name}` });
      if (hasOverrun) throw new Error('It ran past the deadline');
    });
  }

  /** The job runs on until the exit, which is a moment later. */
  private unlock(): Promise<unknown> {
    const { _workers: workers } = this.pool;
    // The last worker would hold this up too.
    workers.splice(0, Infinity, ...workers.filter((worker) => this.workers.includes(worker)));
    return (this.unlocked ??= this.pool
      .forcefulShutdown('The app shut down before the job had ended')
      .catch(() => undefined));
  }
}

export const graphileWorker: Integration = {
  name: 'graphile-worker',
  setup(context) {
    let isAfterSetUp = false;
    context.each<Pool>(
      {
        has: ['gracefulShutdown', 'forcefulShutdown'],
        needs: ['_active', '_shuttingDown', '_workers', '_withPgClient'],
        in: () => loadedCopies().flatMap((copy) => copy._allWorkerPools ?? []),
      },
      (pool) => void new DrainedPool(pool, context, isAfterSetUp && !context.isStopping),
    );
    isAfterSetUp = true;
    context.each({ has: ['addJob', 'stop', 'promise', 'events'] }, (_runner, label) => {
      if (loadedCopies().length > 0) return;
      log.warn(
        `The jobs of ${label} will not be awaited, since graphile-worker is in a bundle or of a version that is not supported. Leave it outside the bundle.`,
      );
    });
  },
};
