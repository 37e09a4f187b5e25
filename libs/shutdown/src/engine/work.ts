import { Chain, type Link } from './chain.js';
import { Followers } from './followers.js';
import type { MethodHistory } from './method-history.js';
import type { Origin, WorkKind } from './waiting-rules.js';

/** One piece of work: a request, a job, a tick, a message or a call. */
export interface Unit {
  /** For logs and the report, so it holds no payload. */
  readonly name: string;
  /** Whether all holds of this object are one piece of work, and not one piece each. */
  readonly hasParts?: boolean;
  /** Whether its name is shown only if its group has no better one. */
  readonly isVague?: boolean;
  /** For work that turns out to be of another kind while it runs. It goes before the kind of its holds. */
  readonly kind?: WorkKind;
  /** For the call of a method. */
  readonly history?: MethodHistory;
  /** Returns the work to where it came from, when the process ends with it still running. */
  requeue?(): unknown;
}

/** The ledger, as the groups in it know it. */
export interface Bookkeeper {
  /** Whether a promise needs its hold at once, since its origin depends on the moment at which it began. */
  readonly isEager: boolean;
  /** Is told of work that has no hold yet, and must look at the group soon. */
  expectWork(): void;
  /** Returns the origin of work of this kind that begins now. */
  onHold(kind: WorkKind): Origin;
  onRelease(hold: Hold, hasFailed: boolean): void;
}

/** Keeps a unit running until it is released. */
export class Hold implements Link<Hold> {
  previous: Hold | undefined = undefined;
  next: Hold | undefined = undefined;
  isHeld = true;
  /** It is `overdue` while the hooks run under it, and `cut` once nothing will wait for it again. */
  standing: 'awaited' | 'overdue' | 'cut' = 'awaited';
  /** The only thing that can end it, such as its promise. The ledger soon makes this weak. */
  subject: object | undefined = undefined;
  weakSubject: WeakRef<object> | undefined = undefined;
  /** For what announces no end. It is called now and then, with the subject. */
  poll: ((hold: Hold, subject: object) => void) | undefined = undefined;
  /** When the ledger first saw it, which is shortly after it began. */
  seenAt: number | undefined = undefined;

  constructor(
    readonly group: WorkGroup,
    readonly unit: Unit,
    readonly kind: WorkKind,
    readonly origin: Origin,
  ) {}

  /** Further calls do nothing. */
  release(hasFailed = false): void {
    if (!this.isHeld) return;
    this.isHeld = false;
    this.subject = undefined;
    this.group.remove(this, hasFailed);
  }
}

/** One name for each piece of work among these holds. */
export function namesOf(holds: Iterable<Hold>): string[] {
  const pieces = new Map<object, string>();
  const all = [...holds];
  const named = new Set(all.flatMap(({ unit, group }) => (unit.isVague ? [] : group)));
  for (const hold of all)
    if (!hold.unit.isVague || !named.has(hold.group))
      pieces.set(hold.unit.hasParts ? hold.unit : hold, hold.unit.name);
  return [...pieces.values()];
}

/** The running work of one kind, or of one connection. */
export class WorkGroup {
  /** What failed after the deadline, and has not been reported yet. */
  readonly failed: Hold[] = [];
  isPastDeadline = false;
  /** Whether its work answers over a connection that Nest's dispose would close. */
  needsConnection = false;
  /** The names of its work that keeps coming back. */
  readonly recurring = new Set<string>();
  /** True while its source cannot be stopped, so that it may never be idle. */
  isOpen = false;
  /** How many holds were taken while it was open. */
  arrivals = 0;
  /** Takes the holds that were put off. The ledger calls it before it looks. */
  catchUp: (() => void) | undefined = undefined;
  private readonly chain = new Chain<Hold>();
  private followers: Followers<Unit> | undefined = undefined;
  private deadline?: AbortController;
  private waiters?: Set<() => void>;

  constructor(
    readonly kind: WorkKind = 'work',
    private readonly ledger?: Bookkeeper,
  ) {}

  /** Aborts when this work should give up. */
  get signal(): AbortSignal {
    return (this.deadline ??= new AbortController()).signal;
  }

  get holds(): Chain<Hold> {
    this.followers?.record();
    return this.chain;
  }

  hold(unit: Unit, kind = this.kind, origin?: Origin): Hold {
    const now = this.ledger?.onHold(kind) ?? 'before the hooks';
    const hold = new Hold(this, unit, kind, origin ?? now);
    this.chain.add(hold);
    if (this.isOpen) this.arrivals++;
    return hold;
  }

  /** For work that will most likely have ended before anyone looks. Has `catchUp` called soon. */
  putOff(): void {
    this.ledger?.expectWork();
  }

  /** Holds it until it settles. Returns a promise to use in its place, which has its rejection. */
  follow<T>(unit: Unit, promise: PromiseLike<T>): PromiseLike<T> {
    const followers = (this.followers ??= new Followers<Unit>(
      (one, subject) => Object.assign(this.hold(one), { subject }),
      () => this.putOff(),
    ));
    const derived = followers.follow(unit, promise);
    // An arrival, and a failure past the deadline, count even if nobody sees the work run.
    if (this.isOpen || this.isPastDeadline || this.ledger?.isEager) followers.record();
    return derived;
  }

  /** For a promise whose rejection its caller is sure to handle, since this marks it as handled. */
  holdUntil(unit: Unit, promise: PromiseLike<unknown>): Hold {
    const hold = this.hold(unit);
    hold.subject = promise;
    promise.then(
      () => hold.release(),
      () => hold.release(true),
    );
    return hold;
  }

  /** For `Hold` alone. */
  remove(hold: Hold, hasFailed: boolean): void {
    this.chain.delete(hold);
    if (hasFailed && this.isPastDeadline && hold.standing !== 'cut') this.failed.push(hold);
    this.ledger?.onRelease(hold, hasFailed);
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

  /** Resolves when the holds that it has now are released. */
  outlast(): Promise<void> {
    const left = [...this.holds];
    return new Promise((resolve) => {
      const check = (): void => {
        while (left.at(-1)?.isHeld === false) left.pop();
        if (left.length > 0) return;
        stop();
        resolve();
      };
      const stop = this.watch(check);
      check();
    });
  }

  has(standing: Hold['standing']): boolean {
    return [...this.holds].some((hold) => hold.standing === standing);
  }

  /** Nothing waits again for what runs now. */
  cut(): void {
    for (const hold of this.holds) hold.standing = 'cut';
    this.noteChange();
  }

  giveUp(): void {
    this.followers?.record();
    this.isPastDeadline = true;
    (this.deadline ??= new AbortController()).abort(new Error('The shutdown deadline has come'));
  }
}
