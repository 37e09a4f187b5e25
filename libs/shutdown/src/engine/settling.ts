import type { Clock } from './clock.js';
import type { Ledger } from './ledger.js';
import { GOODBYE_MS } from './limits.js';
import { POLL_MS, sleep } from './wait.js';
import type { Hold, WorkGroup } from './work.js';

/** Waits for running work, and gives each class its time. */
export class Settling {
  lingerMs = 0;
  /** When the time is up for each name that may be endless. A name has one such time, so none waits twice. */
  private readonly lingerEnds = new Map<string, number>();
  private fedUntil?: number;
  private mayCollect = true;

  constructor(
    private readonly ledger: Ledger,
    private readonly clock: Clock,
    private readonly collectGarbage: () => void,
  ) {}

  /** The holds that a wait for these groups must see released. */
  work(groups: readonly WorkGroup[]): Hold[] {
    return this.ledger.running(groups).filter((hold) => this.isWork(hold));
  }

  /** Those that may be endless, and still have time. */
  lingering(groups: readonly WorkGroup[]): Hold[] {
    return this.ledger.running(groups).filter((hold) => this.isLingering(hold));
  }

  /**
   * Waits for the work that runs now, for all that it starts, and then for what may be endless.
   * A source that cannot be stopped would make that go on for good. So if one brings more, this
   * ends early, and leaves the rest to a later wait. If there is none (`isLast`), it goes on with the
   * other groups. They may be fed by that source, and so get `lingerMs`.
   */
  async settle(given: readonly WorkGroup[], timeUp?: AbortSignal, isLast = false): Promise<void> {
    let groups = given;
    const { ledger, clock } = this;
    const arrivals = this.arrivals();
    const seen = new Set<string>();
    let endsAt: number | undefined;
    const goesOn = (): boolean => {
      if (timeUp?.aborted) return false;
      if (arrivals === this.arrivals()) return true;
      groups = groups.filter(({ isOpen }) => !isOpen);
      return isLast && clock.now() < (this.fedUntil ??= clock.now() + this.lingerMs);
    };
    this.forgetIdleNames();
    do {
      const work = this.work(groups);
      if (work.length > 0) {
        const isAlone = this.work(ledger.groups).every(({ group }) => group.traits.mayRecur);
        await this.outlast(work, (hold) => this.isWork(hold), timeUp);
        if (!isAlone || timeUp?.aborted) continue;
        for (const { unit } of work) seen.add(unit.name);
        for (const { unit } of this.work(groups))
          if (seen.has(unit.name)) ledger.recurring.add(unit.name);
      } else {
        if (this.lingering(groups).length === 0) return;
        this.startLingering(groups, (endsAt ??= clock.now() + this.lingerMs));
        await this.outlast(this.lingering(groups), (hold) => this.isLingering(hold), timeUp);
      }
    } while (goesOn());
  }

  /** Waits only for the work that runs now. */
  settleOnce(groups: readonly WorkGroup[], timeUp?: AbortSignal): Promise<void> {
    return this.outlast(this.work(groups), (hold) => this.isWork(hold), timeUp);
  }

  /** Starts the time of what may be endless: in all groups together, unless work is running that may need it. */
  startLingering(groups: readonly WorkGroup[], endsAt = this.clock.now() + this.lingerMs): void {
    const all = this.ledger.groups;
    for (const { unit } of this.lingering(this.work(all).length > 0 ? groups : all))
      if (!this.lingerEnds.has(unit.name)) this.lingerEnds.set(unit.name, endsAt);
  }

  /** A hook may start work under a name that has had its time, and may leave a promise dead. */
  beforeHooks(): void {
    this.forgetIdleNames();
    this.fedUntil = undefined;
    this.mayCollect = true;
  }

  private isWork(hold: Hold): boolean {
    return hold.standing === 'awaited' && this.ledger.classOf(hold) === 'work';
  }

  private isLingering(hold: Hold): boolean {
    if (hold.standing !== 'awaited' || this.ledger.classOf(hold) !== 'may be endless') return false;
    return (this.lingerEnds.get(hold.unit.name) ?? Infinity) > this.clock.now();
  }

  private arrivals(): number {
    return this.ledger.groups.reduce((count, { arrivals }) => count + arrivals, 0);
  }

  private forgetIdleNames(): void {
    const running = new Set(this.ledger.running().map(({ unit }) => unit.name));
    for (const names of [this.lingerEnds, this.ledger.recurring])
      for (const name of names.keys()) if (!running.has(name)) names.delete(name);
  }

  /** Resolves once none of these counts any more, and each has had a turn to send its reply or start the next. */
  private async outlast(
    holds: Hold[],
    counts: (hold: Hold) => boolean,
    timeUp?: AbortSignal,
  ): Promise<void> {
    if (holds.length === 0) return;
    const { clock, ledger } = this;
    const startedAt = clock.now();
    const isPolled = holds.some(({ poll }) => poll);
    const isLeft = (hold: Hold): boolean => (ledger.review(hold), hold.isHeld && counts(hold));
    const groups = new Set(holds.map(({ group }) => group));
    let next = 0;
    let wake: (() => void) | undefined;
    const isOver = (): boolean => {
      while (next < holds.length && !isLeft(holds[next] as Hold)) next++;
      return next >= holds.length || timeUp?.aborted === true;
    };
    const stops = [...groups].map((group) => group.watch(() => wake?.()));
    while (!isOver()) {
      // A poll, the end of `lingerMs`, the end of the wait and the time to collect have no event.
      await new Promise<void>((resolve) => {
        const cancel = clock.after(POLL_MS, resolve);
        wake = () => resolve(cancel());
      });
      if (!this.mayCollect || clock.now() - startedAt < GOODBYE_MS) continue;
      if (holds.every((hold) => hold.weakSubject ?? !isLeft(hold)) && !isOver())
        await this.collect();
    }
    stops.forEach((stop) => stop());
    await (isPolled ? sleep(clock, POLL_MS) : clock.nextTurn());
  }

  /** A promise that is garbage cannot settle. A collection stalls a large heap, so it is not repeated. */
  private async collect(): Promise<void> {
    this.mayCollect = false;
    // A weak reference that was read keeps its object until the turn ends.
    await this.clock.nextTurn();
    this.collectGarbage();
    this.ledger.releaseDead();
  }
}
