import type { Clock } from '../../../kit/src/clock.js';
import { outcomeOf, type Cap } from './drain.js';
import type { Results } from './results.js';
import type { WorkWaiter } from './work-waiter.js';
import { namesOf, type InFlightEntry, type WorkGroup } from './work.js';

/** A wait for a group's work, as the report names it. */
export interface ReportLine {
  readonly name: string;
  readonly priority: number;
  readonly startedAt: number;
  /** Set if the wait's time is its own `timeoutMs`. */
  readonly cap?: Cap;
}

/** Turns the end of each wait for work into its line of the report. */
export class WaitReporter {
  /** The waits that ran out before the hooks. What becomes of their work is known only after the hooks. */
  private readonly overdue = new Map<WorkGroup, ReportLine>();

  constructor(
    private readonly app: { readonly clock: Clock; readonly results: Results },
    private readonly waiter: WorkWaiter,
    /** Whether it counts that this work failed after the deadline. */
    private readonly isFault: (failed: InFlightEntry) => boolean,
  ) {}

  /** Records what failed at the deadline or is cut now, and returns whether the wait has nothing to report. */
  judge(group: WorkGroup, line: ReportLine, left: 'in time' | 'overdue' | 'cut'): boolean {
    const running = left === 'in time' ? [] : this.waiter.work([group]);
    if (left !== 'in time') running.forEach((entry) => (entry.waitState = left));
    group.noteChange();
    if (left === 'overdue' && running.length > 0 && !this.overdue.has(group))
      this.overdue.set(group, line);
    if (this.overdue.has(group) && left !== 'cut') return false;

    const pending = namesOf([...group.failed.splice(0).filter(this.isFault), ...running]);
    if (pending.length > 0) this.record(group, line, { pending, cap: line.cap });
    return pending.length === 0;
  }

  /** For after the last wait: the work that is still listed as overdue has ended after all. */
  judgeOverdue(): void {
    for (const [group, line] of [...this.overdue]) {
      this.overdue.delete(group);
      if (this.judge(group, line, 'in time')) this.record(group, line, 'done');
    }
  }

  private record(
    group: WorkGroup,
    given: ReportLine,
    result: Parameters<typeof outcomeOf>[2],
  ): void {
    const line = this.overdue.get(group) ?? given;
    this.overdue.delete(group);
    this.app.results.record(outcomeOf(line, this.app.clock.now() - line.startedAt, result), true);
  }
}
