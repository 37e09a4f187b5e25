// All that this package knows of BullMQ 4, 5 and 6 beyond their documented API.
import type { EventEmitter } from 'node:events';
import type * as BullMq from 'bullmq';
import type { Context, Match } from '../../kit/src/contract/built-in.js';
import { INTERRUPTION } from '../../kit/src/job-symbols.js';
import { prototypesOf } from '../../kit/src/objects.js';
import { endFetch, isMovingJob, type Fetch, type RedisClient } from '../../kit/src/redis-client.js';

export interface Job extends Pick<
  BullMq.Job,
  'id' | 'token' | 'queueName' | 'moveToDelayed' | 'extendLock'
> {
  /** Protected: for a running job, its worker. */
  readonly queue: Worker;
  moveToWait?(token?: string): Promise<unknown>;
  moveToCompleted(...args: unknown[]): Promise<unknown>;
}

interface Connection extends EventEmitter {
  readonly _client?: RedisClient & {
    options: { connectionName?: string };
    client(...words: string[]): Promise<unknown>;
  };
  readonly extraOptions?: { shared?: boolean };
  /** The same, in older versions. */
  readonly shared?: boolean;
}

interface Backend {
  readonly version?: string;
  readonly client?: Promise<object>;
  readonly connection?: Connection;
  readonly blockingConnection?: Connection;
}

/** A queue, flow producer, queue events or worker. BullMQ 6 keeps its connections in a backend. */
export interface Connected extends Backend {
  readonly name?: string;
  readonly backend?: Backend;
  readonly scripts?: { version?: string };
  /** Protected: the class of its jobs. */
  readonly Job?: { prototype: object };
  close(): Promise<void>;
}

export interface Worker
  extends
    Connected,
    Pick<
      BullMq.Worker,
      'run' | 'isRunning' | 'isPaused' | 'pause' | 'getNextJob' | 'startStalledCheckTimer' | 'toKey'
    > {
  readonly name: string;
  readonly opts: {
    concurrency?: number;
    lockDuration: number;
    maxStalledCount?: number;
    maxStartedAttempts?: number;
    stalledInterval?: number;
    connection?: { ping?(): Promise<unknown>; connect?(): Promise<unknown> };
  };
  emit(event: string, ...args: unknown[]): boolean;
  once(event: 'closed', listener: () => void): void;
  /** From 5.64 on. */
  cancelAllJobs?(reason: string): void;
  /** The rest is private or protected. */
  processorAcceptsSignal: boolean;
  readonly processFn?: () => unknown;
  readonly Job: { prototype: object; fromId(worker: Worker, id: string): Promise<Job | undefined> };
  readonly lockManager?: { trackedJobs: Map<string, { token: string }> };
  readonly childPool?: { retained: Record<string, { kill(signal: string): Promise<void> }> };
  nextJobFromJobData(...args: unknown[]): Promise<Job | undefined>;
  processJob(job: Job, token: string, ...rest: unknown[]): Promise<unknown>;
  callProcessJob(job: Job, token: string, signal?: AbortSignal): Promise<unknown>;
  handleCompleted(result: unknown, job: Job, ...rest: unknown[]): Promise<unknown>;
  handleFailed(error: unknown, job: Job, ...rest: unknown[]): Promise<unknown>;
  whenCurrentJobsFinished(reconnect?: boolean): Promise<void>;
  waitForRateLimit?(): Promise<void>;
  moveLimitedBackToWait(job: Job, token: string): Promise<unknown>;
}

export const WORKER: Match<Worker> = {
  has: ['getNextJob', 'startStalledCheckTimer', 'run'],
  needs: ['processJob', 'callProcessJob', 'nextJobFromJobData', 'whenCurrentJobsFinished'],
  version: ({ backend, scripts }) => (backend ?? scripts)?.version,
};

/** The installed version, if it is one from before `WaitingError`, which a hand-back needs. */
export function versionWithoutRequeue({ backend, scripts }: Connected): string | undefined {
  const version = scripts?.version;
  const isOld = !version || version.localeCompare('5.55.0', 'en', { numeric: true }) < 0;
  return isOld && !backend ? (version ?? 'before 5.55') : undefined;
}

/** Before 5.41, the one way back is to be due at once. */
export function requeue(job: Job, token: string): Promise<unknown> {
  return job.moveToWait?.(token) ?? job.moveToDelayed(Date.now(), token);
}

/** The error by which a processor tells BullMQ that it has moved the job itself. */
export function waitingError(message: string): Error {
  return Object.defineProperty(
    Object.assign(new Error(message), { name: 'WaitingError' }),
    INTERRUPTION,
    { value: true },
  );
}

/** BullMQ knows its special errors by class too, and a subclass or a bundler gives them other names. */
export function meaningOf(error: unknown): 'moved' | 'unrecoverable' | undefined {
  const thrown = Object(error) as Error;
  const names = [
    thrown.name,
    ...prototypesOf(thrown).map(({ constructor }) => constructor.name),
  ].join(' ');
  if (/\b_?UnrecoverableError\d*\b/.test(names)) return 'unrecoverable';
  const isMoved = /\b_?(Delayed|Waiting|WaitingChildren)Error\d*\b/.test(names);
  return isMoved || /^bullmq:(movedTo|rateLimit)/.test(thrown.message) ? 'moved' : undefined;
}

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

/** Only BullMQ 4 moves a job with its blocking fetch. */
function fetchOf({ name, connection, blockingConnection }: Worker): Fetch {
  const [admin, fetcher] = [connection?._client, blockingConnection?._client];
  return {
    name: `BullMQ worker ${name}`,
    // BullMQ's own limit on a fetch.
    timeoutMs: 10_000,
    isOpen: () => isMovingJob(fetcher),
    clientIds: async () =>
      String(await admin?.client('list'))
        .split('\n')
        .filter((line) => line.includes(` name=${fetcher?.options.connectionName} `))
        .flatMap((line) => /^id=(\d+)/.exec(line)?.[1] ?? []),
    unblock: (id) => admin?.client('unblock', id),
  };
}

/**
 * `close()` is the one call that stops fetching at once and for good. This starts it, and holds it
 * between its wait for the jobs and its closing of the connection, which event handlers still need.
 */
export function beginClose(
  worker: Worker,
  context: Context,
  on: {
    jobsDone: () => Promise<void>;
    /** Runs the wait for a fetch that must not be hung up on. */
    lastFetch: (end: () => Promise<void>) => Promise<void>;
    /** A fetch that was under way has brought a job. What this returns is run. */
    lateJob: (job: Job) => Promise<Job | undefined>;
    notStored: (job: Job, error: unknown) => void;
  },
): { stopped: Promise<unknown>; finish(): Promise<void> } {
  let allow!: () => void;
  const allowed = new Promise<void>((resolve) => (allow = resolve));
  const stopped = new Promise<void>((resolve) => {
    context.wrap(worker, 'whenCurrentJobsFinished', (wait) => async (reconnect) => {
      // Only close() passes false. The other caller is the app's own pause().
      if (reconnect !== false) return on.jobsDone();
      const fetch = fetchOf(worker);
      if (fetch.isOpen()) await on.lastFetch(() => endFetch(fetch, context));
      await wait(false).finally(resolve);
      await allowed;
    });
  });
  // Some versions leave their loop at once, and would drop such a job with its lock held.
  context.wrap(worker, 'nextJobFromJobData', (build) => async (...args) => {
    const job = await build(...args);
    return job && on.lateJob(job);
  });
  // A job that reports a rate limit from now on would start a wait that nothing ends.
  if (worker.waitForRateLimit)
    context.wrap(worker, 'waitForRateLimit', () => () => Promise.resolve());
  context.wrap(
    worker,
    'moveLimitedBackToWait',
    (move) => (job, token) => move(job, token).catch((error: unknown) => on.notStored(job, error)),
  );
  dropErrorsAfterClose(worker);
  // In BullMQ 5, a stall check that ends after the close sets its timer, which holds the process.
  worker.once('closed', () => (worker.opts.stalledInterval = 0));
  const closing = worker.close();
  // A hook that closes the worker itself would otherwise wait for a later step, and so for good.
  context.wrap(worker, 'close', () => on.jobsDone);
  return { stopped: Promise.race([stopped, closing]), finish: () => (allow(), closing) };
}

/** `getNextJob` refuses once the worker is closing, so it is called on a view of the worker that is not. */
export function fetchWhileClosing(worker: Worker, token: string): Promise<Job | undefined> {
  // Redis enforces the rate limit. The worker's own note of it would start a wait that nothing ends.
  const view = Object.assign(Object.create(worker) as Worker, {
    closing: undefined,
    limitUntil: 0,
  });
  return view.getNextJob(token, { block: false }) as Promise<unknown> as Promise<Job | undefined>;
}

/** Older versions renew only the locks of the jobs that their own loop has fetched. */
export function processWhileClosing(worker: Worker, job: Job, token: string): Promise<unknown> {
  const { lockDuration } = worker.opts;
  const renew = (): void => void job.extendLock(token, lockDuration).catch(() => undefined);
  const timer = worker.lockManager ? undefined : setInterval(renew, lockDuration / 2);
  const fetchesNext = (): boolean => false;
  return worker.processJob(job, token, fetchesNext, new Set()).finally(() => clearInterval(timer));
}

export function killSandboxes({ childPool }: Worker): Promise<unknown> {
  return Promise.all(
    Object.values(childPool?.retained ?? {}).map((child) => child.kill('SIGKILL')),
  );
}

/** Cuts the connections that BullMQ opened itself. With Redis down, its `close()` never does. */
export function cutConnections(connected: Connected): void {
  const { connection, blockingConnection } = connected.backend ?? connected;
  for (const one of [connection, blockingConnection]) {
    if (!(one?.extraOptions ?? one)?.shared) one?._client?.disconnect();
  }
}

/**
 * A BullMQ 5 connection that is closed in its handshake drops its listeners and then emits the
 * handshake's error, which would end the process. That can be after `app.close()`, so this stays.
 */
export function dropErrorsAfterClose({ connection, blockingConnection }: Connected): void {
  for (const one of [connection, blockingConnection].filter((one) => one !== undefined)) {
    const emit = one.emit.bind(one);
    one.emit = (event: string, ...args: unknown[]): boolean =>
      one.listenerCount(event) > 0 && emit(event, ...args);
  }
}
