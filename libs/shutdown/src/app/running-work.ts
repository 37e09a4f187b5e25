import { giveUpAfter } from '../engine/budget.js';
import { Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { describeError } from '../engine/report.js';
import type { Host } from '../contract/integration.js';
import { log } from '../support/log.js';
import { clock } from '../support/clock.js';
import { WorkSet } from '../engine/ledger.js';

/** Awaited with the jobs, and again for those that a later drain or hook started. */
const PLACES = [
  { priority: Phase.Jobs, turn: Turn.BuiltIn },
  { priority: Phase.Services, turn: Turn.Before, quiet: true },
  { priority: Phase.Database, turn: Turn.Before, quiet: true },
];

/** Detached work, and the deadline that tells all running work to give up. */
export class TrackedPromises {
  private readonly running = new WorkSet();
  private readonly deadline = new AbortController();
  private cancelDeadline?: () => void;
  readonly deadlineSignal: AbortSignal = this.deadline.signal;

  constructor(private readonly host: Pick<Host, 'add' | 'capture'>) {
    for (const place of PLACES) {
      host.add({
        ...place,
        name: 'tracked promises',
        pending: () => this.running.names(),
        run: ({ signal, budgetMs }) => {
          this.cancelDeadline?.();
          if (place.priority === Phase.Jobs) this.setDeadline(budgetMs);
          // What has overrun once is not awaited again, at the cost of later steps.
          signal.onabort = () => this.running.values().forEach((work) => this.running.delete(work));
          return this.running.idle();
        },
      });
    }
  }

  /** Tracking marks a rejection as handled, so it is logged and reported here instead. */
  track<T>(name: string, promise: PromiseLike<T>): Promise<T> {
    const tracked = this.running.during({ name }, Promise.resolve(promise));
    tracked.catch((error: unknown) => {
      log.error(`Tracked promise "${name}" was rejected: ${describeError(error).message}`, error);
      this.host.capture(error);
    });
    return tracked;
  }

  private setDeadline(budgetMs: number): void {
    this.cancelDeadline = clock.after(giveUpAfter(budgetMs), () =>
      this.deadline.abort(new Error('The shutdown deadline has come')),
    );
  }
}
