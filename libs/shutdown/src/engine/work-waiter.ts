import type { Clock } from '../../../kit/src/clock.js';
import { hasOwnStep, type WorkRegistry } from './work-registry.js';
import { POLL_MS, sleep } from '../../../kit/src/wait.js';
import { canComeBack } from './waiting-rules.js';
import type { InFlightEntry, WorkGroup } from './work.js';

/** A full garbage collection, which shows the promises that can no longer settle. */
export interface Collector {
  /** A guess at how long it would stall the process now. */
  stallMs(): number;
  collect(): void;
}

/** A wait must have lasted this long before a collection is tried. */
const COLLECT_AFTER_MS = 1_000;
/**
 * A stall delays healthy work, and may make its timeouts fire. So a wait must also have lasted this
 * many times as long as the stall, and as much of the grace must be left to gain.
 */
const WAIT_PER_STALL = 8;

/** Waits for running work, and gives each piece the time that the rules allow it. */
export class WorkWaiter {
  lingerMs = 0;
  graceEndsAt = Infinity;
  /** When the time is up for each name that may be endless. A name has one such time, so none waits twice. */
  private readonly lingerEnds = new Map<WorkGroup, Map<string, number>>();
  /** The latest of those times. A store, which is awaited later than the rest, shares it. */
  private lastLingerEnd?: number;
  private arrivalsEndAt?: number;
  private mayCollect = true;

  constructor(
    private readonly registry: WorkRegistry,
    private readonly clock: Clock,
    private readonly collector: Collector,
  ) {}

  /** The entries whose end a wait for these groups must see. */
  work(groups: readonly WorkGroup[]): InFlightEntry[] {
    return this.registry.running(groups, this.isWork);
  }

  /** Those that may be endless, and still have time. */
  lingering(groups: readonly WorkGroup[]): InFlightEntry[] {
    return this.registry.running(groups, this.isLingering);
  }

  /** Those that are awaited only until they are `lingerMs` old, and are not that yet. */
  young(groups: readonly WorkGroup[]): InFlightEntry[] {
    return this.registry.running(groups, this.isYoung);
  }

  /**
   * Waits for the work that runs now, for all that it starts, and then for what may be endless.
   * Socket clients can send work for ever. So if new work arrives from a source that cannot be
   * stopped, this returns, and lets a later step wait. If there is none (`isLast`), it goes on with
   * the other groups. They may be fed by that source, and so get `lingerMs`.
   */
  async waitFor(given: readonly WorkGroup[], timeUp?: AbortSignal, isLast = false): Promise<void> {
    let groups = given;
    const { registry, clock } = this;
    const arrivals = this.arrivals();
    const seen = new Set<string>();
    let endsAt: number | undefined;
    const goesOn = (): boolean => {
      if (timeUp?.aborted) return false;
      if (arrivals === this.arrivals()) return true;
      groups = groups.filter(({ acceptsNewWork }) => !acceptsNewWork);
      this.arrivalsEndAt ??= isLast ? clock.now() + this.lingerMs : undefined;
      return isLast && clock.now() < Number(this.arrivalsEndAt);
    };
    this.forgetIdleNames();
    do {
      const work = this.work(groups);
      if (work.length > 0) {
        // While other work runs, it may be what calls the same name again.
        const others = this.work(registry.workGroups.filter((group) => !groups.includes(group)));
        const isAlone = [...work, ...others].every(({ kind }) => canComeBack(kind));
        await this.waitForEntries(work, this.isWork, timeUp);
        if (!isAlone || timeUp?.aborted) continue;
        for (const { unit } of work) seen.add(unit.name);
        for (const { unit, group } of this.work(groups))
          if (seen.has(unit.name)) group.recurring.add(unit.name);
      } else {
        if (this.lingering(groups).length === 0) return;
        endsAt ??= clock.now() + this.lingerMs;
        this.startLingering(groups, endsAt);
        await this.waitForEntries(this.lingering(groups), this.isLingering, timeUp);
      }
    } while (goesOn());
  }

  /** Waits only for the work that runs now. */
  waitForCurrent(groups: readonly WorkGroup[], timeUp?: AbortSignal): Promise<void> {
    return this.waitForEntries(this.work(groups), this.isWork, timeUp);
  }

  /** Waits until each of these has ended, or is `lingerMs` old. */
  waitWhileYoung(entries: InFlightEntry[], timeUp?: AbortSignal): Promise<void> {
    return this.waitForEntries(entries, this.isYoung, timeUp);
  }

  /** Starts the time of what may be endless: in all groups together, unless work is running that may need it. */
  startLingering(groups: readonly WorkGroup[], endsAt = this.clock.now() + this.lingerMs): void {
    const all = this.registry.workGroups;
    const together = this.work(all).length > 0 ? groups : [...groups, ...all];
    for (const { unit, group } of this.lingering(together)) {
      const ends = this.lingerEnds.get(group) ?? new Map<string, number>();
      if (ends.has(unit.name)) continue;
      this.lastLingerEnd = hasOwnStep(group) ? (this.lastLingerEnd ?? endsAt) : endsAt;
      this.lingerEnds.set(group, ends.set(unit.name, this.lastLingerEnd));
    }
  }

  /** A hook may start work under a name that has had its time, and may leave a promise dead. */
  beforeHooks(): void {
    this.forgetIdleNames();
    this.arrivalsEndAt = undefined;
    this.lastLingerEnd = undefined;
    this.mayCollect = true;
  }

  private readonly isWork = (entry: InFlightEntry): boolean => {
    const time = this.registry.timeOf(entry);
    return time === 'all' || time === 'briefly';
  };

  private readonly isLingering = (entry: InFlightEntry): boolean =>
    this.registry.timeOf(entry) === 'lingerMs' &&
    (this.lingerEnds.get(entry.group)?.get(entry.unit.name) ?? Infinity) > this.clock.now();

  private readonly isYoung = (entry: InFlightEntry): boolean =>
    this.registry.timeOf(entry) === 'while young' &&
    (entry.seenAt ?? Infinity) + this.lingerMs > this.clock.now();

  private arrivals(): number {
    return this.registry.groups.reduce((count, { arrivals }) => count + arrivals, 0);
  }

  /** After the hooks, a name that has had its `lingerMs` gets no second one. */
  private forgetIdleNames(): void {
    for (const group of this.registry.groups) {
      const ends = this.registry.isPastHooksStart ? undefined : this.lingerEnds.get(group);
      if (group.recurring.size === 0 && !ends?.size) continue;
      const running = new Set(this.registry.running([group]).map(({ unit }) => unit.name));
      for (const names of [ends, group.recurring])
        for (const name of names?.keys() ?? []) if (!running.has(name)) names?.delete(name);
    }
  }

  /** Resolves once none of these counts any more, and each has had a turn to send its reply or start the next. */
  private async waitForEntries(
    entries: InFlightEntry[],
    counts: (entry: InFlightEntry) => boolean,
    timeUp?: AbortSignal,
  ): Promise<void> {
    if (entries.length === 0) return;
    const { clock, registry } = this;
    const startedAt = clock.now();
    const groups = [...new Set(entries.map(({ group }) => group))];
    const isPolled = groups.some(hasOwnStep) || entries.some(({ poll }) => poll);
    const isLeft = (entry: InFlightEntry): boolean =>
      counts(entry) && registry.isStillRunning(entry);
    const isOver = cursor(entries, (entry) => timeUp?.aborted === true || !isLeft(entry));
    const mayAllBeDead = cursor(
      entries,
      (entry) => entry.weakSubject !== undefined || !isLeft(entry),
    );
    let wake: (() => void) | undefined;
    const stops = groups.map((group) => group.watch(() => wake?.()));
    while (!isOver()) {
      // A poll, the end of `lingerMs`, the end of the wait and the time to collect have no event.
      await new Promise<void>((resolve) => {
        const cancel = clock.after(POLL_MS, () => {
          groups.forEach((group) => group.refresh?.());
          resolve();
        });
        wake = () => resolve(cancel());
      });
      const waitedMs = clock.now() - startedAt;
      if (!this.mayCollect || waitedMs < COLLECT_AFTER_MS || isOver() || !mayAllBeDead()) continue;
      if (this.isWorthCollecting(waitedMs)) await this.collect();
    }
    stops.forEach((stop) => stop());
    await (isPolled ? sleep(clock, POLL_MS) : clock.nextTurn());
  }

  private isWorthCollecting(waitedMs: number): boolean {
    const leftMs = this.graceEndsAt - this.clock.now();
    return this.collector.stallMs() * WAIT_PER_STALL < Math.min(waitedMs, leftMs);
  }

  /** A promise that is garbage cannot settle. This runs at most once on each side of the hooks. */
  private async collect(): Promise<void> {
    this.mayCollect = false;
    // A weak reference that was read keeps its object until the turn ends.
    await this.clock.nextTurn();
    this.collector.collect();
    this.registry.endDead();
  }
}

/**
 * Returns a function that says whether all items pass `test`. An item that has passed is not
 * tested again, so that a wait for many entries takes linear time however often it asks.
 */
function cursor<T>(items: readonly T[], test: (item: T) => boolean): () => boolean {
  let next = 0;
  return () => {
    while (next < items.length && test(items[next] as T)) next++;
    return next === items.length;
  };
}
