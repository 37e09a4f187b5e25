import { randomUUID } from 'node:crypto';
import type { Context, Work } from '../../kit/src/contract/built-in.js';
import type { AwaitedJobs } from '../../kit/src/awaited-jobs.js';
import type { Job, Worker } from './shapes.js';

/** How long to wait before the next fetch, when the queue was empty or every slot is busy. */
const FETCH_EVERY_MS = 25;

/** The worker, as its late intake needs to know it. */
interface Host {
  hasFreeSlot(): boolean;
  returnUnstarted(job: Job, token: string): Promise<unknown>;
}

/**
 * Takes jobs for a worker that has stopped, while the app's own work awaits one of its queue. BullMQ
 * cannot start a closing worker again, so this fetches as a manual consumer does, and the worker
 * runs each job as usual.
 */
export class LateIntake {
  /** The jobs that it takes have a token that starts with this. */
  private readonly tokenPrefix = `${randomUUID()}:`;
  private count = 0;
  private isOpen = false;
  private isLooping = false;
  private needed = new AbortController();

  constructor(
    private readonly worker: Worker,
    private readonly host: Host,
    private readonly work: Work,
    private readonly awaited: AwaitedJobs,
    private readonly context: Context,
  ) {}

  /** Aborts when the jobs that it has taken so far are no longer needed. A resumable one then goes back. */
  get stopSignal(): AbortSignal {
    return this.needed.signal;
  }

  private get isNeeded(): boolean {
    return this.isOpen && !this.work.signal.aborted && this.awaited.needs(this.worker.name);
  }

  hasTaken(token: string | undefined): boolean {
    return token?.startsWith(this.tokenPrefix) ?? false;
  }

  open(): void {
    this.isOpen = true;
    this.awaited.onChange(() => void this.loop());
    void this.loop();
  }

  close(): void {
    this.isOpen = false;
  }

  private async loop(): Promise<void> {
    if (this.isLooping || !this.isNeeded) return;
    this.isLooping = true;
    this.needed = new AbortController();
    while (this.isNeeded) {
      const hasJob =
        this.host.hasFreeSlot() && (await this.work.run({ name: 'a fetch' }, () => this.takeOne()));
      if (!hasJob)
        await this.context.wait(() => !this.isNeeded, { ms: FETCH_EVERY_MS, silent: true });
    }
    this.needed.abort();
    this.isLooping = false;
  }

  /** Resolves to whether there was a job. Errors go where those of BullMQ's own loop go. */
  private async takeOne(): Promise<boolean> {
    const { worker } = this;
    const token = this.tokenPrefix + this.count++;
    const onError = (error: unknown): undefined => void worker.emit('error', error);
    const job = await fetchWhileClosing(worker, token).catch(onError);
    if (!job) return false;
    if (this.isNeeded) processWhileClosing(worker, job, token).catch(onError);
    else await this.host.returnUnstarted(job, token);
    return true;
  }
}

/** `getNextJob` refuses once the worker is closing, so it is called on a view of the worker that is not. */
function fetchWhileClosing(worker: Worker, token: string): Promise<Job | undefined> {
  // Redis enforces the rate limit. The worker's own note of it would start a wait that nothing ends.
  const view = Object.assign(Object.create(worker) as Worker, {
    closing: undefined,
    limitUntil: 0,
  });
  return view.getNextJob(token, { block: false }) as Promise<unknown> as Promise<Job | undefined>;
}

/** Older versions renew only the locks of the jobs that their own loop has fetched. */
function processWhileClosing(worker: Worker, job: Job, token: string): Promise<unknown> {
  const { lockDuration } = worker.opts;
  const renew = (): void => void job.extendLock(token, lockDuration).catch(() => undefined);
  const timer = worker.lockManager ? undefined : setInterval(renew, lockDuration / 2);
  const fetchesNext = (): boolean => false;
  // They also drop a job if the worker is closing, which they check before their first await.
  const { closing } = worker;
  worker.closing = undefined;
  const processing = worker.processJob(job, token, fetchesNext, new Set());
  worker.closing = closing;
  return processing.finally(() => clearInterval(timer));
}
