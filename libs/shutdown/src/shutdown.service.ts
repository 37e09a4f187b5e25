import type { DrainContext } from './options/drain-context.js';
import type { ShutdownReport } from '../../kit/src/contract/report.js';
import { SameInEveryCopy } from './support/across-copies.js';

/** The app's view of its own shutdown. Inject it anywhere. */
@SameInEveryCopy('ShutdownService')
export abstract class ShutdownService {
  /** True from the first instant of a shutdown. */
  abstract readonly isShuttingDown: boolean;

  /** Requests whose response is not flushed or whose handler has not returned. */
  abstract readonly inFlightRequests: number;

  /** Start nothing new. Aborts at the first instant of a shutdown. */
  abstract readonly stopSignal: AbortSignal;

  /** Give up what you are doing. Aborts shortly before the time for running work is up. */
  abstract readonly deadlineSignal: AbortSignal;

  /** The report. It resolves before the process exits, so a drain must not wait for it. */
  abstract readonly finished: Promise<ShutdownReport>;

  /**
   * Makes a shutdown wait for work that nothing else awaits, and returns a promise of its
   * result. A rejection is logged and sent to Sentry, and is never an unhandled one.
   */
  abstract track<T>(name: string, promise: PromiseLike<T>): Promise<T>;

  /**
   * Adds a drain, and returns a function that removes it. One that is added too late for its
   * priority runs with the next step.
   */
  abstract register(
    options: { name: string; priority: number; timeoutMs?: number },
    drain: (context: DrainContext) => unknown,
  ): () => void;

  /**
   * Drains and exits, as on SIGTERM. Further calls change nothing. It returns no promise, since
   * a handler that awaited one would wait for itself.
   */
  abstract shutdown(reason?: string): void;
}
