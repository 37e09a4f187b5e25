// How a worker's jobs are seen, from their start until their result is stored.
import type { Context } from '../../kit/src/contract/built-in.js';
import type { Job, Worker } from './shapes.js';

/** The moments in the life of a job. */
export interface JobHooks {
  /** Around the whole of it, from its start until its result is stored. */
  process(job: Job, token: string, next: () => Promise<unknown>): Promise<unknown>;
  /** Around the processor alone. */
  call(job: Job, next: () => Promise<unknown>): Promise<unknown>;
  /** BullMQ has stored that it completed, or failed. */
  stored(job: Job, state: string): void;
}

export function hookJobs(worker: Worker, context: Context, hooks: JobHooks): void {
  // BullMQ decides on a signal by the processor's arity, which Sentry's and Nest's wrappers hide.
  if (worker.processFn?.length === 0) worker.processorAcceptsSignal = true;
  context.wrap(
    worker,
    'processJob',
    (processJob) =>
      (job, token, ...rest) =>
        hooks.process(job, token, () => processJob(job, token, ...rest)),
  );
  context.wrap(
    worker,
    'callProcessJob',
    (call) => (job, token, signal) => hooks.call(job, () => call(job, token, signal)),
  );
  context.wrap(worker, 'emit', (emit) => (event, ...args) => {
    if (event === 'completed' || event === 'failed') hooks.stored(args[0] as Job, event);
    return emit(event, ...args);
  });
}

/** A job that began before its worker was found. */
export interface EarlierJob {
  readonly id: string;
  readonly token: string;
  load(): Promise<Job | undefined>;
}

/**
 * Calls `begin` for each job that is running already, and what that returns when its processor
 * ends. Returns false for a version that does not show its jobs.
 */
export function hookEarlierJobs(
  worker: Worker,
  context: Context,
  begin: (
    job: EarlierJob,
  ) => (job: Job, store: () => Promise<unknown>, thrown?: { error: unknown }) => Promise<unknown>,
): boolean {
  if (!worker.lockManager) return !worker.isRunning();
  const ends = new Map<string | undefined, ReturnType<typeof begin>>();
  for (const [id, { token }] of worker.lockManager.trackedJobs) {
    ends.set(id, begin({ id, token, load: () => worker.Job.fromId(worker, id) }));
  }
  for (const method of ends.size > 0 ? (['handleCompleted', 'handleFailed'] as const) : []) {
    context.wrap(worker, method, (handle) => (outcome, job, ...rest) => {
      const store = (): Promise<unknown> => handle(outcome, job, ...rest);
      const end = ends.get(job.id);
      ends.delete(job.id);
      return (
        end?.(job, store, method === 'handleFailed' ? { error: outcome } : undefined) ?? store()
      );
    });
  }
  return true;
}
