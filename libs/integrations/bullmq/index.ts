import type { Integration, Context, Match, Work } from '../../kit/src/contract/built-in.js';
import { AwaitedJobs } from '../../kit/src/awaited-jobs.js';
import { GOODBYE_MS } from '../../kit/src/limits.js';
import { log } from '../../kit/src/log.js';
import { REDIS_ANSWER } from '../../kit/src/redis-client.js';
import { DrainedWorker } from './drained-worker.js';
import { cutConnections, dropErrorsAfterClose, socketsOf } from './closing.js';
import { versionWithoutRequeue } from './hand-back.js';
import { WORKER, type Connected, type Worker } from './shapes.js';
import {
  eachWorkerHost,
  queueEventsHostOf,
  inlineWorkers,
  QUEUE_FACTORIES,
  WORKER_EVENT_METADATA,
} from './nestjs-bullmq.js';

/** What a queue, a flow producer, queue events and a worker all have. Their backend lacks `opts`. */
const CONNECTED: Match<Connected & Record<string, unknown>> = {
  has: ['waitUntilReady', 'disconnect', 'close', 'emit', 'opts'],
};
/** A member that each kind has, and the ones before it lack. */
const KINDS = {
  getNextJob: undefined,
  getFlow: 'flow producer',
  obliterate: 'queue',
  run: 'queue events',
};

function drainWorkers(context: Context): void {
  const adopted = new WeakSet<Worker>();
  const awaited = new AwaitedJobs(context);
  let hasWarned = false;

  /**
   * Returns a function to call with each worker. A `WorkerHost` gets its own only later, and gets
   * several if it is registered more than once, as by @nestjs/bullmq 11.0.0.
   */
  function addSource(queue: string, owner?: object): (worker: Worker, isNew?: boolean) => void {
    const workers: DrainedWorker[] = [];
    const work: Work = context.source({
      name: `BullMQ worker ${queue}`,
      owner,
      waitsFor: REDIS_ANSWER,
      handlers: owner && { methodKey: WORKER_EVENT_METADATA },
      // With Redis gone this never ends. The jobs have entries of their own, and the close reports the rest.
      stop: () =>
        context.wait(Promise.all(workers.map((one) => one.stop())), {
          ms: GOODBYE_MS,
          silent: true,
        }),
      close: () => Promise.all(workers.map(async (one) => one.close())),
      cut: () => workers.forEach((one) => one.cut()),
    });
    return (worker, isNew = true) => {
      adopted.add(worker);
      awaited.watch(worker.Job, 'waitUntilFinished');
      const drained = new DrainedWorker(worker, work, context, awaited, isNew);
      workers.push(drained);
      if (context.isStopping) void drained.stop();
      const version = versionWithoutRequeue(worker);
      if (!version || hasWarned) return;
      hasWarned = true;
      log.warn(
        `BullMQ ${version} cannot hand a running job back: one that overruns stays locked until ` +
          'the stall check, and ResumableJobs does not work. BullMQ 5.55 has both. Running jobs are still awaited.',
      );
    };
  }

  eachWorkerHost(context, (host, queue) => addSource(queue, host));
  context.each(WORKER, (worker) => adopted.has(worker) || addSource(worker.name)(worker, false));
  context.each(CONNECTED, (queue) => {
    awaited.watch(queue.Job, 'waitUntilFinished');
    for (const { worker, autorun } of inlineWorkers.get(queue) ?? []) {
      addSource(worker.name)(worker);
      if (autorun && !context.isStopping)
        worker.run().catch((error: unknown) => worker.emit('error', error));
    }
  });
}

function closeQueues(context: Context): void {
  context.each(CONNECTED, (connected, label, { isProvider }) => {
    const [, kind] = Object.entries(KINDS).find(([member]) => member in connected) ?? [];
    if (!kind) return;
    const host = queueEventsHostOf(label);
    dropErrorsAfterClose(connected);
    // @nestjs/bullmq puts its hook on the instance. One on a subclass is the app's.
    const hooks = Object.hasOwn(connected, 'onApplicationShutdown')
      ? ['onApplicationShutdown']
      : [];
    context.resource({
      name: `BullMQ ${kind} ${host ?? connected.name ?? ''}`.trim(),
      phase: 'connections',
      waitsFor: REDIS_ANSWER,
      closedByApp: !isProvider && !host,
      replaces: ['close', ...hooks].map((method) => [connected, method]),
      close: () => connected.close(),
      cut: () => cutConnections(connected),
      sockets: () => socketsOf(connected),
    });
  });
}

/** BullMQ: workers stop at the signal and are awaited, and queues close after all that could use them. */
export const bullmq: Integration = {
  name: 'bullmq',
  factories: QUEUE_FACTORIES,
  setup(context) {
    drainWorkers(context);
    closeQueues(context);
  },
};

/** The script of a sandbox, which idles between jobs and ends with its worker. */
export const BULLMQ_SANDBOX = /[\\/]bullmq[\\/]dist[\\/]/;
