// All that this package knows of @nestjs/bullmq beyond its documented API.
import type * as NestBullMq from '@nestjs/bullmq';
import type { Integration, Context, Match } from '../../kit/src/contract/built-in.js';
import { warnMissing } from '../../kit/src/log.js';
import type { Worker } from './shapes.js';

export interface WorkerHost extends Pick<NestBullMq.WorkerHost, 'process'> {
  readonly worker: Worker;
}

interface Explorer {
  readonly registerWorkers: unknown;
  readonly registerQueueEventListeners: unknown;
  /** Builds a `WorkerHost`'s worker, at init or whenever the app registers it. */
  handleProcessor(host: WorkerHost, ...rest: unknown[]): void;
}

export const WORKER_EVENT_METADATA = 'bullmq:worker_events_metadata';

const WORKER_HOST: Match<WorkerHost> = { has: ['worker', 'process'], requestScoped: true };
const EXPLORER: Match<Explorer> = {
  has: ['registerWorkers', 'registerQueueEventListeners'],
  needs: ['handleProcessor'],
};

/** Calls `adopt` for each `WorkerHost`, and what that returns once the host has its worker. */
export function eachWorkerHost(
  context: Context,
  adopt: (host: WorkerHost, queue: string) => (worker: Worker) => void,
): void {
  const hosts = new Map<WorkerHost, (worker: Worker) => void>();
  const adoptOnce = (host: WorkerHost, queue: string): ((worker: Worker) => void) => {
    if (!hosts.has(host)) hosts.set(host, adopt(host, queue));
    return hosts.get(host) as (worker: Worker) => void;
  };
  context.each(WORKER_HOST, (host, _label, { isProvider }) => {
    const processor = Reflect.getMetadata('bullmq:processor_metadata', host.constructor) as
      { name: string } | undefined;
    if (isProvider && processor) adoptOnce(host, processor.name);
  });

  let hasExplorer = false;
  context.each(EXPLORER, (explorer) => {
    hasExplorer = true;
    context.wrap(explorer, 'handleProcessor', (build) => (host, ...rest) => {
      build(host, ...rest);
      adoptOnce(host, host.worker.name)(host.worker);
    });
  });
  if (hosts.size > 0 && !hasExplorer) warnMissing("@nestjs/bullmq's BullExplorer");
}

/** The name of the `QueueEventsHost` that keeps queue events under this label, if it is one. */
export function queueEventsHostOf(label: string): string | undefined {
  return /^(.*)\._queueEvents$/.exec(label)?.[1];
}

type Processor = string | URL | (() => unknown) | { autorun?: boolean };

/** The workers of `registerQueue({ processors })`, by their queue. None has been started. */
export const inlineWorkers = new WeakMap<object, { worker: Worker; autorun: boolean }[]>();

function inLongForm(processor: Processor): { autorun?: boolean } {
  if (typeof processor === 'function') return { callback: processor } as object;
  if (typeof processor === 'string' || 'href' in processor) return { path: processor } as object;
  return processor;
}

/**
 * Those workers live in a closure of the queue's factory, and start with it, before the pid file
 * is held or a signal is heard. So the factory is given a list whose `map` shows what it built,
 * and the workers are built stopped.
 */
export const QUEUE_FACTORIES: Integration['factories'] = {
  tokenPrefix: 'BullQueue_',
  wrap: (factory, token) => (options: { processors?: Processor[] }) => {
    if (!options?.processors?.length) return factory(options as never);
    const { processors } = options;
    const workers: { worker: Worker; autorun: boolean }[] = [];
    const map = (build: (processor: object) => Worker | undefined): unknown[] =>
      processors.map(inLongForm).map((processor) => {
        const worker = build({ ...processor, autorun: false });
        if (worker) workers.push({ worker, autorun: processor.autorun ?? true });
        return worker;
      });
    const queue = factory({
      ...options,
      processors: Object.assign([...processors], { map }),
    } as never);
    // @nestjs/bull has the same tokens, and its queues are their own workers.
    if (workers.length === 0 && 'waitUntilReady' in queue)
      warnMissing(`The list of workers of ${token}`);
    inlineWorkers.set(queue, workers);
    return queue;
  },
};
