import type { Context, Integration } from '../../kit/src/contract/built-in.js';
import { FLUSH_MS, GOODBYE_MS } from '../../kit/src/limits.js';

const SENDERS = ['completeActivityTask', 'completeWorkflowActivation'] as const;

interface Worker {
  readonly options: { taskQueue: string };
  runUntil(): unknown;
  run(): Promise<void>;
  /** Throws unless the state is `RUNNING`. */
  shutdown(): void;
  getState(): string;
  getStatus(): { numInFlightActivities: number; numInFlightWorkflowActivations: number };
  /** Protected. These resolve when the server has a task's result. The task stops being counted before that. */
  readonly nativeWorker: Record<(typeof SENDERS)[number], (result: unknown) => Promise<void>>;
}

const NOT_WORKING = ['INITIALIZED', 'STOPPED', 'FAILED'];

function adopt(context: Context, worker: Worker): void {
  const { taskQueue } = worker.options;
  const name = `Temporal worker ${taskQueue}`;
  const countRunning = (): number => {
    const status = worker.getStatus();
    return status.numInFlightActivities + status.numInFlightWorkflowActivations;
  };
  const hasTasks = (): boolean => countRunning() > 0;
  const lastResults = { ms: FLUSH_MS, name: `The last results of ${name}` };
  let unsent = 0;
  for (const method of SENDERS) {
    context.wrap(worker.nativeWorker, method, (send) => (result) => {
      unsent++;
      return send(result).finally(() => unsent--);
    });
  }

  // The promise of `run()` would say the same, but it is made before the worker can be found.
  async function drain(deadline: AbortSignal): Promise<void> {
    let hasOverrun = false;
    deadline.addEventListener('abort', () => (hasOverrun = hasTasks()));
    const isOver = (): boolean => NOT_WORKING.includes(worker.getState());
    // With nothing to report, a server that does not answer loses nothing.
    await context.wait(
      () => isOver() || hasTasks(),
      unsent > 0 ? lastResults : { ms: GOODBYE_MS, silent: true },
    );
    while (!isOver() && hasTasks()) {
      await context.wait(() => isOver() || !hasTasks(), { ms: Infinity, silent: true });
      await context.wait(() => isOver() || hasTasks(), lastResults);
    }
    // The worker does not show whether a task gave up or finished.
    if (hasOverrun) throw new Error('A task ran past the deadline');
    if (hasTasks())
      context.fault(name, new Error('It stopped with tasks running, as after shutdownForceTime'));
  }

  const stop = (): void => {
    worker.shutdown();
    work.run({ name: `${taskQueue} tasks` }, drain).catch(() => undefined);
  };
  const work = context.source({ name, stop, countRunning });

  // A hook stops it too, and must not hear that it has stopped already.
  context.wrap(worker, 'shutdown', (shutdown) => () => {
    if (!context.isStopping || worker.getState() === 'RUNNING') shutdown();
  });
  // `nestjs-temporal` starts its worker a second after the boot.
  context.wrap(worker, 'run', (run) => () => {
    const running = run();
    if (context.isStopping) stop();
    return running;
  });
}

export const temporal: Integration = {
  name: 'temporal',
  setup(context) {
    context.each<Worker>(
      {
        has: ['runUntil', 'run', 'shutdown'],
        needs: ['getState', 'getStatus', 'options', 'nativeWorker'],
      },
      (worker) => adopt(context, worker),
    );
  },
};
