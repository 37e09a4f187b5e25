import { Chain, type Link } from './chain.js';
import type { Clock } from './clock.js';

/**
 * Work that other work starts must be awaited, and a poller that is never idle must not be.
 * Without async context the two look alike, so a wait covers this many generations of work.
 */
const ROUNDS = 4;
const NOT_AWAITED = -1;

/** One piece of running work: a request, a job, a tick, a message, a handler or a tracked call. */
export abstract class Entry implements Link<Entry> {
  previous: Entry | undefined = undefined;
  next: Entry | undefined = undefined;
  /** The ledger's round when it began. */
  round = NOT_AWAITED;
  /** For logs and the report, so it holds no payload. */
  abstract readonly name: string;
  /** Returns the work to where it came from, when the process ends with it still running. */
  requeue?(): unknown;
}

/** The running work of one kind. */
export class WorkGroup {
  /** From now on, work that fails is taken to have been cut short. */
  isPastDeadline = false;
  /** Work that the deadline cut short, and that no drain has reported yet. */
  readonly cutShort: string[] = [];
  /** Work that outlasted the wait for it. It has been reported, and is not awaited again. */
  readonly overrun = new Set<Entry>();
  readonly awaited = new Chain<Entry>();

  constructor(private readonly ledger: Ledger) {}

  add(entry: Entry): void {
    entry.round = this.ledger.round;
    this.awaited.add(entry);
  }

  end(entry: Entry, hasFailed = false): void {
    if (entry.round === NOT_AWAITED) return void this.overrun.delete(entry);
    if (hasFailed && this.isPastDeadline) this.cutShort.push(entry.name);
    entry.round = NOT_AWAITED;
    this.awaited.delete(entry);
    this.ledger.noteEnd();
  }

  /** Stops waiting for all that runs now. */
  abandon(): void {
    for (const entry of [...this.awaited]) {
      this.end(entry);
      this.overrun.add(entry);
    }
    this.cutShort.length = 0;
  }
}

/** All the running work of an app. Recording a piece of work allocates nothing. */
export class Ledger {
  round = 0;
  readonly groups: WorkGroup[] = [];
  private readonly neverIdle = new Set<string>();
  private readonly waiters = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  addGroup(): WorkGroup {
    const group = new WorkGroup(this);
    this.groups.push(group);
    return group;
  }

  /** The names of what a wait on these groups is held by, or would have to report. */
  pending(groups: readonly WorkGroup[]): string[] {
    return [...groups.flatMap(({ cutShort }) => cutShort), ...this.running(groups)];
  }

  /**
   * Waits for the work that runs now, then for what began meanwhile, and so on for a few rounds.
   * A turn of the event loop after each round lets a reply be sent, or one stage start the next.
   * Resolves to the names that came back round after round, and are still running.
   */
  async settle(groups: readonly WorkGroup[]): Promise<string[]> {
    const seen = new Set<string>();
    let names = this.running(groups);
    for (let count = 0; count < ROUNDS; count++) {
      names.forEach((name) => seen.add(name));
      const round = this.round++;
      await this.until(() => !groups.some((group) => this.hasWorkUpTo(group, round)));
      await this.clock.nextTurn();
      names = this.running(groups);
      if (names.length === 0) break;
    }
    return names.filter((name) => seen.has(name));
  }

  /** Work of these names holds no later wait. */
  markNeverIdle(names: readonly string[]): void {
    names.forEach((name) => this.neverIdle.add(name));
  }

  /** What still runs although no drain has reported it. */
  unreported(): string[] {
    return this.groups.flatMap(({ awaited }) => [...awaited].map(({ name }) => name));
  }

  noteEnd(): void {
    if (this.waiters.size > 0) this.waiters.forEach((check) => check());
  }

  private running(groups: readonly WorkGroup[]): string[] {
    return groups
      .flatMap(({ awaited }) => [...awaited].map(({ name }) => name))
      .filter((name) => !this.neverIdle.has(name));
  }

  /** A group lists its work oldest first. */
  private hasWorkUpTo({ awaited }: WorkGroup, round: number): boolean {
    for (const entry of awaited) if (!this.neverIdle.has(entry.name)) return entry.round <= round;
    return false;
  }

  private until(isMet: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const check = (): void => {
        if (isMet() && this.waiters.delete(check)) resolve();
      };
      this.waiters.add(check);
      check();
    });
  }
}
