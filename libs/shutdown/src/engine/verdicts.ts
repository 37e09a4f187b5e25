import type { Clock } from '../../../kit/src/clock.js';
import { outcomeOf } from './drain.js';
import type { Results } from './results.js';
import type { Settling } from './settling.js';
import { namesOf, type Hold, type WorkGroup } from './work.js';

/** A wait for a group's work, as the report names it. */
export interface Entry {
  readonly name: string;
  readonly priority: number;
  readonly startedAt: number;
}

/** Turns the end of each wait for work into its line of the report. */
export class Verdicts {
  /** The waits that ran out before the hooks. What becomes of their work is known only after the hooks. */
  private readonly overdue = new Map<WorkGroup, Entry>();

  constructor(
    private readonly app: { readonly clock: Clock; readonly results: Results },
    private readonly settling: Settling,
    /** Whether it counts that this work failed after the deadline. */
    private readonly isFault: (failed: Hold) => boolean,
  ) {}

  /** Records what failed at the deadline or is cut now, and returns whether the wait has nothing to report. */
  judge(group: WorkGroup, entry: Entry, left: 'in time' | 'overdue' | 'cut'): boolean {
    const running = left === 'in time' ? [] : this.settling.work([group]);
    if (left !== 'in time') running.forEach((hold) => (hold.standing = left));
    group.noteChange();
    if (left === 'overdue' && running.length > 0 && !this.overdue.has(group))
      this.overdue.set(group, entry);
    if (this.overdue.has(group) && left !== 'cut') return false;

    const pending = namesOf([...group.failed.splice(0).filter(this.isFault), ...running]);
    if (pending.length > 0) this.record(group, entry, { pending });
    return pending.length === 0;
  }

  /** For after the last wait: the work that is still listed as overdue has ended after all. */
  judgeOverdue(): void {
    for (const [group, entry] of [...this.overdue]) {
      this.overdue.delete(group);
      if (this.judge(group, entry, 'in time')) this.record(group, entry, 'done');
    }
  }

  private record(group: WorkGroup, given: Entry, result: 'done' | { pending: string[] }): void {
    const entry = this.overdue.get(group) ?? given;
    this.overdue.delete(group);
    this.app.results.record(outcomeOf(entry, this.app.clock.now() - entry.startedAt, result), true);
  }
}
