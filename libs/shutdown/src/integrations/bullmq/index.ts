import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import { marksOf } from '../../options/drain-marks.js';
import { log } from '../../support/log.js';
import { prototypesOf } from '../../nest/providers.js';
import type { AnyFunction } from '../../support/patches.js';
import { trackMethods } from '../../nest/gateways.js';
import { WorkSet } from '../../engine/ledger.js';
import type { DrainOptions } from '../../options/drain-options.js';
import { CLOSE_CAP_MS, type Host, type Integration } from '../../contract/integration.js';
import { versionWithoutHandBack, type Worker } from './internals.js';
import { DrainedWorker } from './drained-worker.js';
import { catchInlineWorkers } from './nestjs-bullmq.js';

interface WorkerHost {
  readonly worker: Worker;
  readonly process: AnyFunction;
}

interface Explorer {
  registerWorkers: unknown;
  /** Builds a `WorkerHost`'s worker, at init or whenever the app registers it. */
  handleProcessor(instance: WorkerHost, ...rest: unknown[]): void;
}

const WORKER_EVENT_METADATA = 'bullmq:worker_events_metadata';

/** Finds the workers of `@nestjs/bullmq`, and those that are providers themselves. */
export function bullmqWorkers(host: Host): Integration {
  const workers: DrainedWorker[] = [];
  const toStart: Worker[] = [];
  const eventHandlers = new Map<object, WorkSet>();

  function adopt(worker: Worker, mark?: DrainOptions, handlers = new WorkSet()): void {
    const drained = new DrainedWorker(worker, host);
    workers.push(drained);
    const version = workers.length === 1 && versionWithoutHandBack(worker);
    if (version) {
      log.warn(
        `BullMQ ${version} cannot hand a running job back: one that overruns stays locked until ` +
          'the stall check, and ResumableJobs does not work. BullMQ 5.55 has both. Running jobs are still awaited.',
      );
    }
    if (host.isStopping) drained.stopFetching();
    host.deadlineSignal.addEventListener('abort', () => drained.giveUp());

    host.add({
      name: mark?.name ?? `BullMQ worker ${worker.name}`,
      priority: mark?.priority ?? Phase.Jobs,
      turn: Turn.BuiltIn,
      get timeoutMs() {
        return host.settings.graceMs === Infinity ? undefined : mark?.timeoutMs;
      },
      pending: () => [...drained.pending(), ...handlers.names()],
      run: ({ budgetMs, signal }) =>
        drained.awaitJobs(budgetMs, signal).finally(() => handlers.idle()),
    });
    host.add({
      name: `BullMQ worker ${worker.name} connection`,
      priority: Phase.Connections,
      turn: Turn.BuiltIn,
      timeoutMs: CLOSE_CAP_MS,
      quiet: true,
      pending: () => ['an answer from Redis'],
      run: ({ signal }) => drained.close(signal),
    });
  }

  function prepareHost(instance: object): void {
    const priority = marksOf(instance)?.get(undefined)?.priority ?? Phase.Jobs;
    if (priority >= Phase.Services) {
      throw new Error(
        `@DrainPriority on ${instance.constructor.name}: priority (${priority}) would leave its jobs running ` +
          `while hooks close what they use. Give one below Phase.Services (${Phase.Services}), ` +
          'or put the decorator on a method.',
      );
    }
    // Before 10.2.3, this hook closes the worker.
    const owner = prototypesOf(instance).find((one) => Object.hasOwn(one, 'onApplicationShutdown'));
    if (owner?.constructor.name === 'WorkerHost') host.claimHook(instance, 'onApplicationShutdown');
    const handlers = new WorkSet();
    eventHandlers.set(instance, handlers);
    trackMethods(
      instance,
      (method) => Reflect.hasMetadata(WORKER_EVENT_METADATA, method),
      handlers,
      host.patches,
    );
  }

  catchInlineWorkers(host, (worker, autorun) => {
    adopt(worker);
    if (autorun) toStart.push(worker);
  });

  return {
    discover(providers) {
      for (const { instance } of providers.named('WorkerHost')) prepareHost(instance);
      for (const worker of providers.instances<Worker>('Worker', 'callProcessJob')) adopt(worker);

      for (const explorer of providers.instances<Explorer>('BullExplorer', 'registerWorkers')) {
        host.claimHook(explorer, 'onApplicationShutdown');
        host.patches.wrap(explorer, 'handleProcessor', (build) => (instance, ...rest) => {
          build(instance, ...rest);
          // Nest hides a request-scoped processor's arity, by which BullMQ decides on a signal.
          if (instance.process.length >= 3) instance.worker.processorAcceptsSignal = true;
          adopt(instance.worker, marksOf(instance)?.get(undefined), eventHandlers.get(instance));
        });
      }
    },
    start() {
      for (const worker of toStart)
        worker.run().catch((error: unknown) => worker.emit('error', error));
    },
    stop: () => workers.forEach((worker) => worker.stopFetching()),
    lastAct: () => Promise.all(workers.map((worker) => worker.returnRunningJobs())),
  };
}
