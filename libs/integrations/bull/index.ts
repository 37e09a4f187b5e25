import type { EventEmitter } from 'node:events';
import type { Context, Integration, Match, Work } from '../../kit/src/contract/built-in.js';
import { AwaitedJobs } from '../../kit/src/awaited-jobs.js';
import { GOODBYE_MS } from '../../kit/src/limits.js';
import { log } from '../../kit/src/log.js';
import {
  countFetches,
  cutRedis,
  endFetch,
  REDIS_ANSWER,
  type Fetch,
  type RedisClient,
} from '../../kit/src/redis-client.js';

interface Job {
  readonly id: string | number;
  moveToFailed(error: unknown, ...rest: unknown[]): Promise<unknown>;
  /** Not documented. It is atomic, checks the job's lock, and spends no attempt. */
  moveToDelayed(timestamp: number): Promise<unknown>;
  isDiscarded?(): boolean;
}

interface Queue {
  readonly name: string;
  readonly clients: RedisClient[];
  readonly process: unknown;
  readonly whenCurrentJobsFinished: unknown;
  readonly isReady: unknown;
  readonly pause: unknown;
  getWorkers(): Promise<{ id: string }[]>;
  close(doNotWaitJobs?: boolean): Promise<void>;
  /** The rest is private. */
  readonly bclientInitialized?: boolean;
  /** Its blocking connection, which is made when it is first read. */
  readonly bclient: RedisClient & { connect(): Promise<void> };
  readonly client: RedisClient & { client(...words: string[]): Promise<unknown> };
  paused?: Promise<unknown> | null;
  readonly settings: { maxStalledCount: number; drainDelay: number };
  /** For each slot of its concurrency, the fetch or the job that it is busy with. */
  readonly processing: Record<string, Promise<unknown>>;
  readonly childPool?: { retained: Record<string, { kill(signal: string): void }> };
  processJob(job: Job | undefined, doNotFetch?: boolean): Promise<Job | undefined>;
  nextJobFromJobData(...args: unknown[]): Promise<Job | null> | Job | null;
  _processJobOnNextTick(next: unknown, slot: unknown, resolve: unknown, job?: Job): void;
}

const QUEUE: Match<Queue> = {
  has: ['whenCurrentJobsFinished', 'process', 'isReady', 'pause'],
  needs: [
    'clients',
    'settings',
    'processing',
    'processJob',
    'nextJobFromJobData',
    '_processJobOnNextTick',
  ],
};

const BRIEFLY = { ms: GOODBYE_MS, silent: true } as const;

const fetchesOf = (queue: Queue): number =>
  queue.bclientInitialized ? countFetches(queue.bclient) : 0;

const fetchOf = (queue: Queue, isStopped: () => boolean): Fetch => ({
  name: `Bull queue ${queue.name}`,
  timeoutMs: queue.settings.drainDelay * 1_000,
  countOpen: () => (isStopped() ? fetchesOf(queue) : 0),
  // A queue that is paused expects its fetches to be rejected so.
  hangUp: () => void queue.bclient.disconnect(),
  clientIds: async () => (await queue.getWorkers()).map(({ id }) => id),
  unblock: (id) => queue.client.client('unblock', id),
});

/**
 * A worker that still waits for its connections would reject as they end, which @nestjs/bull does
 * not handle. Or it would go on, and open one more that nothing closes.
 */
function abandonStart({ clients }: Queue): void {
  for (const client of clients as unknown as EventEmitter[])
    for (const [event, name] of Object.entries({ ready: 'handleReady', end: 'handleEnd' }))
      for (const listener of client.listeners(event))
        if (listener.name === name) client.removeListener(event, listener as () => void);
}

/** Stops a queue's fetches at the signal, and lets them go on while the app's own work awaits one of its jobs. */
class Intake {
  isStopped = false;
  private resume?: () => void;

  constructor(
    private readonly queue: Queue,
    private readonly context: Context,
  ) {}

  async stop(): Promise<void> {
    const { queue, context } = this;
    this.isStopped = true;
    // Not `pause()`, which hangs up on the fetches. Redis then drops a job that it is just handing over.
    queue.paused ??= new Promise<void>((resolve) => (this.resume = resolve));
    await endFetch(
      fetchOf(queue, () => this.isStopped),
      context,
    );
    // A fetch that has brought a job goes on to read it. With Redis gone that never ends, and the close reports it.
    const isQuiet = (): boolean =>
      fetchesOf(queue) === 0 && queue.client.commandQueue?.toArray().length === 0;
    await context.wait(() => !this.isStopped || isQuiet(), BRIEFLY);
  }

  /** A queue that the app itself has paused stays so. */
  start(): void {
    if (!this.resume) return;
    this.isStopped = false;
    this.queue.paused = null;
    // The stop may have hung up. If this fails, the next fetch reports it.
    if (this.queue.bclientInitialized && this.queue.bclient.status === 'end')
      this.queue.bclient.connect().catch(() => undefined);
    this.resume();
    this.resume = undefined;
  }
}

function adopt(context: Context, queue: Queue, isProvider: boolean, awaited: AwaitedJobs): void {
  const slots = (): Promise<unknown> => Promise.allSettled(Object.values(queue.processing));
  const intake = new Intake(queue, context);
  let isClosed = false;
  const isNeeded = (): boolean => !isClosed && !work.signal.aborted && awaited.needs(queue.name);
  const work: Work = context.source({
    name: `Bull worker ${queue.name}`,
    stop: () => isNeeded() || intake.isStopped || intake.stop(),
  });
  const matchWaits = (): void => {
    if (isNeeded()) intake.start();
    else if (!intake.isStopped) void work.run({ name: 'its stop' }, () => intake.stop());
  };
  awaited.onChange(matchWaits);
  work.signal.addEventListener('abort', matchWaits);
  const running = new Set<Job>();
  // A queue that allows no stall is one whose owner wants no second run of a job.
  const mayRerun = queue.settings.maxStalledCount !== 0;

  async function requeue(job: Job): Promise<void> {
    if (mayRerun) await job.moveToDelayed(Date.now());
    for (const child of Object.values(queue.childPool?.retained ?? {})) child.kill('SIGKILL');
  }

  // A slot that is at work already calls the method as it was before the wrap below.
  if (Object.keys(queue.processing).length > 0)
    void work.run({ name: `a job of ${queue.name}` }, slots);

  context.wrap(queue, 'processJob', (processJob) => (job, doNotFetch) => {
    if (!job) return processJob(job);
    const name = `${queue.name} job ${job.id}`;
    const entry = work.begin({ name, requeue: () => requeue(job) });
    const moveToFailed = job.moveToFailed.bind(job);
    let hasFailed = false;
    const fail: Job['moveToFailed'] = async (...args) => {
      hasFailed = true;
      if (!work.signal.aborted || !mayRerun || job.isDiscarded?.()) return moveToFailed(...args);
      log.warn(`${name} gave up at the deadline, and goes back to its queue`);
      await job.moveToDelayed(Date.now());
    };
    Object.defineProperty(job, 'moveToFailed', { value: fail, configurable: true, writable: true });
    running.add(job);
    const processing = processJob(job, doNotFetch);
    // It rejects only if Redis has stored neither result.
    void processing
      .catch((error: unknown) => context.fault(name, error))
      .finally(() => {
        running.delete(job);
        entry.end(hasFailed);
      });
    return processing;
  });

  // A fetch that was under way at the signal can still bring a job, which goes back unstarted.
  context.wrap(queue, 'nextJobFromJobData', (build) => async (...args) => {
    const job = await build(...args);
    if (!job || !intake.isStopped) return job;
    await work.run({ name: `${queue.name} job ${job.id}` }, () => job.moveToDelayed(Date.now()));
    return null;
  });

  // Completing a job also fetches the next. A paused queue would keep that one locked and never run it.
  context.wrap(queue, '_processJobOnNextTick', (goOn) => (next, slot, resolve, job) => {
    if (!job || !intake.isStopped) return goOn(next, slot, resolve, job);
    queue.processJob(job, true).catch(() => undefined);
    goOn(next, slot, resolve);
  });

  // @nestjs/bull puts its hook on the instance.
  const hooks = Object.hasOwn(queue, 'onApplicationShutdown') ? ['onApplicationShutdown'] : [];
  context.resource({
    name: `Bull queue ${queue.name}`,
    phase: 'connections',
    waitsFor: REDIS_ANSWER,
    closedByApp: !isProvider,
    owns: [[queue, 'clients']],
    replaces: ['close', ...hooks].map((method) => [queue, method]),
    // With a job still running, it stays open and renews the lock, and closes when that job ends.
    close() {
      isClosed = true;
      abandonStart(queue);
      // With Redis gone its close would only wait. A job that could not be stored has been reported.
      if (
        running.size === 0 &&
        queue.clients.every(({ status }) => status === 'reconnecting' || status === 'connecting')
      ) {
        queue.close(true).catch(() => undefined);
        return queue.clients.forEach((client) => cutRedis(client));
      }
      // Its wait for jobs leaves a rejection unhandled if Redis goes meanwhile. Sandboxes need that wait.
      const closed = queue.close(running.size === 0 && !queue.childPool);
      return running.size > 0 ? undefined : closed;
    },
    cut: () => queue.clients.forEach((client) => cutRedis(client)),
  });
}

/** Bull 4: a queue stops fetching at the signal, its jobs are awaited, and it closes after the hooks. */
export const bull: Integration = {
  name: 'bull',
  setup(context) {
    let isInUse = false;
    const awaited = new AwaitedJobs(context);
    context.each(QUEUE, (queue, _label, { isProvider }) => {
      awaited.watch((queue.constructor as { Job?: { prototype: object } }).Job, 'finished');
      adopt(context, queue, isProvider, awaited);
      if (!isInUse)
        context.source({
          name: 'Bull event handlers',
          handlers: { methodKey: 'bull:module_on_queue_event' },
        });
      isInUse = true;
    });
  },
};

/** The script of a sandbox, which idles between jobs and ends with its queue. */
export const BULL_SANDBOX = /[\\/]bull[\\/]lib[\\/]/;
