import type { Context } from './contract/built-in.js';
import { systemClock } from './system-clock.js';
import type { AnyFunction } from './patches.js';

/** How often a job that is awaited in a shutdown is asked whether it has children to wait for. */
const ASK_EVERY_MS = 250;

/** What is in use of a job, in Bull and in BullMQ. */
interface Job {
  readonly queue: { name: string };
  readonly queueName?: string;
  isWaitingChildren?(): Promise<boolean>;
}

interface JobWait {
  readonly job: Job;
  /** The children of a flow may be in any queue. */
  needsEveryQueue: boolean;
}

/**
 * The jobs whose result this process awaits. A request that awaits one would be deadlocked if the
 * only worker had stopped at the signal, so the workers serve the queues that such waits need.
 */
export class AwaitedJobs {
  private readonly waits = new Set<JobWait>();
  private readonly listeners: (() => void)[] = [];
  private readonly watched = new WeakSet<object>();

  constructor(private readonly context: Context) {
    context.atSignal((whenWorkEnds) => {
      const earlier = [...this.waits];
      if (earlier.length === 0) return;
      for (const wait of earlier) void this.watchForChildren(wait);
      // A wait that is left when the work from before the signal has ended belongs to none of it.
      void whenWorkEnds().then(() => earlier.forEach((wait) => this.end(wait)));
    });
  }

  /** `method` is the one by which a job of this class is awaited. */
  watch(jobClass: { prototype: object } | undefined, method: string): void {
    const prototype = jobClass?.prototype as Record<string, AnyFunction> | undefined;
    if (!prototype || this.watched.has(prototype)) return;
    this.watched.add(prototype);
    const original = prototype[method] as (...args: unknown[]) => Promise<unknown>;
    const begin = (job: Job): (() => void) => this.begin(job);
    this.context.wrap(
      prototype,
      method,
      () =>
        function (this: Job, ...args: unknown[]): Promise<unknown> {
          return original.apply(this, args).finally(begin(this));
        },
    );
  }

  needs(queue: string): boolean {
    for (const { job, needsEveryQueue } of this.waits)
      if (needsEveryQueue || (job.queueName ?? job.queue.name) === queue) return true;
    return false;
  }

  /** Calls back, during a shutdown, whenever `needs` may have a new answer. */
  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  private begin(job: Job): () => void {
    const wait = { job, needsEveryQueue: false };
    this.waits.add(wait);
    if (this.context.isStopping) void this.watchForChildren(wait);
    this.announce();
    return () => this.end(wait);
  }

  private end(wait: JobWait): void {
    this.waits.delete(wait);
    this.announce();
  }

  private announce(): void {
    if (this.context.isStopping) this.listeners.forEach((listener) => listener());
  }

  /** A processor may add children at any step, so the question is repeated. */
  private async watchForChildren(wait: JobWait): Promise<void> {
    const { job } = wait;
    while (job.isWaitingChildren && this.waits.has(wait)) {
      // It fails once its queue has closed, and the workers have closed by then too.
      const hasChildren = await job.isWaitingChildren().catch(() => undefined);
      if (hasChildren === undefined) return;
      if (hasChildren) {
        wait.needsEveryQueue = true;
        return this.announce();
      }
      await new Promise<void>((resolve) => systemClock.idly(ASK_EVERY_MS, resolve));
    }
  }
}
