import type { Context, Integration, Match } from '../contract/built-in.js';
import { GOODBYE_MS } from '../support/clock.js';
import { log } from '../support/log.js';
import { cutRedis, REDIS_ANSWER, type RedisClient } from '../support/redis-client.js';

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
  pause(isLocal: boolean, doNotWaitActive: boolean): Promise<void>;
  close(): Promise<void>;
  /** The rest is private. */
  readonly bclientInitialized?: boolean;
  /** Its blocking connection, which is made when it is first read. */
  readonly bclient: { disconnect(): void };
  readonly settings: { maxStalledCount: number };
  /** For each slot of its concurrency, the fetch or the job that it is busy with. */
  readonly processing: Record<string, Promise<unknown>>;
  readonly childPool?: { retained: Record<string, { kill(signal: string): void }> };
  processJob(job: Job | undefined, doNotFetch?: boolean): Promise<Job | undefined>;
  nextJobFromJobData(...args: unknown[]): Promise<Job | null> | Job | null;
  _processJobOnNextTick(next: unknown, slot: unknown, resolve: unknown, job?: Job): void;
}

const QUEUE: Match<Queue> = {
  has: ['whenCurrentJobsFinished', 'process', 'isReady', 'pause', 'clients'],
  needs: ['settings', 'processing', 'processJob', 'nextJobFromJobData', '_processJobOnNextTick'],
};

function adopt(context: Context, queue: Queue, isProvider: boolean): void {
  const slots = (): Promise<unknown> => Promise.allSettled(Object.values(queue.processing));
  const work = context.source({
    name: `Bull worker ${queue.name}`,
    stop() {
      const paused = queue.pause(true, true);
      // Bull alone would leave its blocking fetch open for half a second more.
      if (queue.bclientInitialized) queue.bclient.disconnect();
      // With Redis gone this never ends. The jobs have holds of their own, and the close reports the rest.
      return context.wait(paused.then(slots), { ms: GOODBYE_MS, silent: true });
    },
  });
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
    const hold = work.hold({ name, requeue: () => requeue(job) });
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
        hold.release(hasFailed);
      });
    return processing;
  });

  // A fetch that was under way at the signal can still bring a job, which goes back unstarted.
  context.wrap(queue, 'nextJobFromJobData', (build) => async (...args) => {
    const job = await build(...args);
    if (!job || !context.isStopping) return job;
    await work.run({ name: `${queue.name} job ${job.id}` }, () => job.moveToDelayed(Date.now()));
    return null;
  });

  // Completing a job also fetches the next. A paused queue would keep that one locked and never run it.
  context.wrap(queue, '_processJobOnNextTick', (goOn) => (next, slot, resolve, job) => {
    if (!job || !context.isStopping) return goOn(next, slot, resolve, job);
    queue.processJob(job, true).catch(() => undefined);
    goOn(next, slot, resolve);
  });

  // @nestjs/bull puts its hook on the instance.
  const hooks = Object.hasOwn(queue, 'onApplicationShutdown') ? ['onApplicationShutdown'] : [];
  context.resource({
    name: `Bull queue ${queue.name}`,
    phase: 'connections',
    waitsFor: REDIS_ANSWER,
    onlyIfAsked: !isProvider,
    owns: [[queue, 'clients']],
    replaces: ['close', ...hooks].map((method) => [queue, method]),
    // With a job still running, it stays open and renews the lock, and closes when that job ends.
    close() {
      const closed = queue.close();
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
    context.each(QUEUE, (queue, _label, { isProvider }) => {
      adopt(context, queue, isProvider);
      if (!isInUse)
        context.source({
          name: 'Bull event handlers',
          handlers: { methodKey: 'bull:module_on_queue_event' },
        });
      isInUse = true;
    });
  },
};
