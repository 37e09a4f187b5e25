import { PendingPromises } from './pending-promises.js';
import type { MethodHistory } from './method-history.js';
import type { Origin, WorkKind } from './waiting-rules.js';

/** One piece of work: a request, a job, a tick, a message or a call. */
export interface Unit {
  /** For logs and the report, so it holds no payload. */
  readonly name: string;
  /** Whether all entries of this object are one piece of work, and not one piece each. */
  readonly hasParts?: boolean;
  /** Whether its name is shown only if its group has no better one. */
  readonly isVague?: boolean;
  /** For work that turns out to be of another kind while it runs. It goes before the kind of its entries. */
  readonly kind?: WorkKind;
  /** For the call of a method. */
  readonly history?: MethodHistory;
  /** Returns the work to where it came from, when the process ends with it still running. */
  requeue?(): unknown;
}

/** The registry, as the groups in it know it. */
export interface GroupOwner {
  /** Whether a promise needs its entry at once, since its origin depends on the moment at which it began. */
  readonly registersAtOnce: boolean;
  /** Is told of work that has no entry yet, and must look at the group soon. */
  expectWork(): void;
  /** Returns the origin of work of this kind that begins now. */
  onBegin(kind: WorkKind): Origin;
  onEnd(entry: InFlightEntry, hasFailed: boolean): void;
}

/** One piece of running work, or a part of one. It counts as running until `end` is called. */
export class InFlightEntry {
  isRunning = true;
  /** It is `overdue` while the hooks run under it, and `cut` once nothing will wait for it again. */
  waitState: 'awaited' | 'overdue' | 'cut' = 'awaited';
  /** The only thing that can end it, such as its promise. The registry soon makes this weak. */
  subject: object | undefined = undefined;
  weakSubject: WeakRef<object> | undefined = undefined;
  /** For what announces no end. It is called now and then, with the subject. */
  poll: ((entry: InFlightEntry, subject: object) => void) | undefined = undefined;
  /** When the registry first saw it, which is shortly after it began. */
  seenAt: number | undefined = undefined;

  constructor(
    readonly group: WorkGroup,
    readonly unit: Unit,
    readonly kind: WorkKind,
    readonly origin: Origin,
  ) {}

  /** Further calls do nothing. */
  end(hasFailed = false): void {
    if (!this.isRunning) return;
    this.isRunning = false;
    this.subject = undefined;
    this.group.remove(this, hasFailed);
  }
}

/** One name for each piece of work among these entries. */
export function namesOf(entries: Iterable<InFlightEntry>): string[] {
  const pieces = new Map<object, string>();
  const all = [...entries];
  const named = new Set(all.flatMap(({ unit, group }) => (unit.isVague ? [] : group)));
  for (const entry of all)
    if (!entry.unit.isVague || !named.has(entry.group))
      pieces.set(entry.unit.hasParts ? entry.unit : entry, entry.unit.name);
  return [...pieces.values()];
}

/** The running work of one kind, or of one connection. */
export class WorkGroup {
  /** What failed after the deadline, and has not been reported yet. */
  readonly failed: InFlightEntry[] = [];
  isPastDeadline = false;
  /** Whether its work answers over a connection that Nest's dispose would close. */
  needsConnection = false;
  /** The names of its work that keeps coming back. */
  readonly recurring = new Set<string>();
  /** True while its source cannot be stopped, so that it may never be idle. */
  acceptsNewWork = false;
  /** How many entries were taken while it was open. */
  arrivals = 0;
  /** Adds the entries of work that has none yet. The registry calls it before it reads the group. */
  refresh: (() => void) | undefined = undefined;
  private readonly running = new Set<InFlightEntry>();
  private pendingPromises: PendingPromises<Unit> | undefined = undefined;
  private deadline?: AbortController;
  private waiters?: Set<() => void>;

  constructor(
    readonly kind: WorkKind = 'work',
    private readonly registry?: GroupOwner,
  ) {}

  /** Aborts when this work should give up. */
  get signal(): AbortSignal {
    return (this.deadline ??= new AbortController()).signal;
  }

  get entries(): ReadonlySet<InFlightEntry> {
    this.pendingPromises?.registerPending();
    return this.running;
  }

  begin(unit: Unit, kind = this.kind, origin?: Origin): InFlightEntry {
    const now = this.registry?.onBegin(kind) ?? 'before the hooks';
    const entry = new InFlightEntry(this, unit, kind, origin ?? now);
    this.running.add(entry);
    if (this.acceptsNewWork) this.arrivals++;
    return entry;
  }

  /** For work that will most likely have ended before the group is read. The registry calls `refresh` soon. */
  registerLater(): void {
    this.registry?.expectWork();
  }

  /** Counts a new promise as running until it settles. Returns a promise to use in its place, which has its rejection. */
  trackNewPromise<T>(unit: Unit, promise: PromiseLike<T>): PromiseLike<T> {
    this.pendingPromises ??= new PendingPromises<Unit>(
      (one, subject) => Object.assign(this.begin(one), { subject }),
      () => this.registerLater(),
    );
    const { pendingPromises } = this;
    const derived = pendingPromises.watch(unit, promise);
    // An arrival, and a failure past the deadline, count even if nobody sees the work run.
    if (this.acceptsNewWork || this.isPastDeadline || this.registry?.registersAtOnce)
      pendingPromises.registerPending();
    return derived;
  }

  /** For a promise whose rejection its caller is sure to handle, since this marks it as handled. */
  trackUntil(unit: Unit, promise: PromiseLike<unknown>): InFlightEntry {
    const entry = this.begin(unit);
    entry.subject = promise;
    promise.then(
      () => entry.end(),
      () => entry.end(true),
    );
    return entry;
  }

  /** For `InFlightEntry` alone. */
  remove(entry: InFlightEntry, hasFailed: boolean): void {
    this.running.delete(entry);
    if (hasFailed && this.isPastDeadline && entry.waitState !== 'cut') this.failed.push(entry);
    this.registry?.onEnd(entry, hasFailed);
    this.noteChange();
  }

  /** Makes its waits look again, as they must when a unit's `kind` changes. */
  noteChange(): void {
    this.waiters?.forEach((check) => check());
  }

  /** Calls back on each change, until the returned function is called. */
  watch(check: () => void): () => void {
    (this.waiters ??= new Set()).add(check);
    return () => void this.waiters?.delete(check);
  }

  /** Resolves when the entries that it has now have ended. */
  whenCurrentEnded(): Promise<void> {
    const left = [...this.entries];
    return new Promise((resolve) => {
      const check = (): void => {
        while (left.at(-1)?.isRunning === false) left.pop();
        if (left.length > 0) return;
        stop();
        resolve();
      };
      const stop = this.watch(check);
      check();
    });
  }

  has(waitState: InFlightEntry['waitState']): boolean {
    return [...this.entries].some((entry) => entry.waitState === waitState);
  }

  /** Nothing waits again for what runs now. */
  cut(): void {
    for (const entry of this.entries) entry.waitState = 'cut';
    this.noteChange();
  }

  giveUp(): void {
    this.pendingPromises?.registerPending();
    this.isPastDeadline = true;
    (this.deadline ??= new AbortController()).abort(new Error('The shutdown deadline has come'));
  }
}
