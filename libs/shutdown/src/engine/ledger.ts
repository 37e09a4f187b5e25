import type { Clock } from './clock.js';
import { WorkGroup, type Hold, type Traits } from './work.js';

const SWEEP_AFTER_MS = 250;

function holdsOf(groups: readonly WorkGroup[]): Hold[] {
  for (const group of groups) group.catchUp?.();
  return groups.flatMap((group) => [...group.holds]);
}

/**
 * All the running work of an app, and the class that each piece is in. Taking a hold reads no clock
 * and makes no weak reference. A sweep does both a moment later, for the few that still run then.
 */
export class Ledger {
  readonly groups: WorkGroup[] = [];
  /** What began before this time is old. */
  oldBefore = -Infinity;
  /** The names that keep coming back. */
  readonly recurring = new Set<string>();
  private isSweepDue = false;
  private readonly dead = new FinalizationRegistry<Hold>((hold) => hold.release());

  constructor(private readonly clock: Clock) {}

  addGroup(traits?: Traits): WorkGroup {
    const group = new WorkGroup(traits, this.onHold);
    this.groups.push(group);
    return group;
  }

  classOf(hold: Hold): 'work' | 'may be endless' | 'not work' {
    const { group, unit, seenAt = Infinity } = hold;
    if (unit.isIgnored) return 'not work';
    const isOld = group.traits.mayAge && hold.weakSubject && seenAt < this.oldBefore;
    const recurs = group.traits.mayRecur && this.recurring.has(unit.name);
    return hold.mayBeEndless || group.mayBeEndless || isOld || recurs ? 'may be endless' : 'work';
  }

  /** What is held in these groups, after a look at each thing that announces no end. */
  running(groups: readonly WorkGroup[] = this.groups): Hold[] {
    return holdsOf(groups).filter(
      (hold) => (this.review(hold), hold.isHeld && !hold.unit.isIgnored),
    );
  }

  review(hold: Hold): void {
    if (!hold.poll || !hold.isHeld) return;
    const subject = hold.subject ?? hold.weakSubject?.deref();
    if (subject) hold.poll(hold, subject);
    else hold.release();
  }

  /** Releases what a collection has shown to be dead, without waiting for the finalizer. */
  releaseDead(): void {
    for (const hold of this.running())
      if (hold.weakSubject && !hold.weakSubject.deref()) hold.release();
  }

  private readonly onHold = (): void => {
    if (this.isSweepDue) return;
    this.isSweepDue = true;
    this.clock.idly(SWEEP_AFTER_MS, () => this.sweep());
  };

  private sweep(): void {
    const holds = holdsOf(this.groups);
    this.isSweepDue = false;
    const now = this.clock.now();
    for (const hold of holds) {
      this.review(hold);
      if (hold.seenAt !== undefined) continue;
      hold.seenAt = now;
      if (!hold.subject || !hold.group.traits.mayDie) continue;
      hold.weakSubject = new WeakRef(hold.subject);
      this.dead.register(hold.subject, hold);
      hold.subject = undefined;
    }
  }
}
