import { setMaxListeners } from 'node:events';
import { types } from 'node:util';
import type { Unit } from '../contract/built-in.js';
import { Entry, type Ledger, type WorkGroup } from '../engine/ledger.js';
import type { Wait, WorkKind } from '../servers/server.js';
import { isThenable } from '../support/objects.js';

/** The methods that make a query builder run. */
const STARTERS = ['then', 'catch', 'finally', 'exec'];

/** Not by `constructor`, since a promise may come from another realm. */
function isSubclass(promise: Promise<unknown>): boolean {
  return !Object.hasOwn(Reflect.getPrototypeOf(promise) as object, Symbol.toStringTag);
}

class UnitEntry extends Entry {
  constructor(private readonly unit: Unit) {
    super();
  }

  get name(): string {
    return this.unit.name;
  }

  override requeue(): unknown {
    return this.unit.requeue?.();
  }
}

/** One kind of work, with its own deadline, which is never later than the shared one. */
export class Kind implements WorkKind {
  readonly group: WorkGroup;
  private readonly deadline = new AbortController();
  readonly signal: AbortSignal = this.deadline.signal;
  /** The priority of its first wait. Until then it may still take new work. */
  priority = Infinity;
  /** How many of its own waits are under way. They name its work, so that no other does. */
  waits = 0;
  private readonly watched = new WeakSet<object>();

  constructor(
    private readonly ledger: Ledger,
    private readonly addWait: (kind: Kind, wait: Wait) => void,
  ) {
    this.group = ledger.addGroup();
    // Every request and job may listen to it.
    setMaxListeners(0, this.signal);
  }

  begin(unit: Unit): (hasFailed?: boolean) => void {
    const entry = new UnitEntry(unit);
    this.group.add(entry);
    return (hasFailed) => this.group.end(entry, hasFailed);
  }

  run<T>(unit: Unit, task: (signal: AbortSignal) => T): T {
    const result = task(this.signal);
    if (!isThenable(result)) return result;
    if (!types.isPromise(result) || isSubclass(result)) return this.whenAwaited(unit, result);
    const end = this.begin(unit);
    // A new promise, so that a rejection that nobody handles is still an unhandled one.
    const tracked = result.then(
      (value) => (end(), value),
      (error: unknown) => {
        end(true);
        throw error;
      },
    );
    // Some libraries put members on their promises, such as `cancel`.
    for (const key of Object.getOwnPropertyNames(result)) {
      Object.defineProperty(
        tracked,
        key,
        Object.getOwnPropertyDescriptor(result, key) as PropertyDescriptor,
      );
    }
    return tracked as T;
  }

  /** A query builder runs only once it is awaited, and may be built on before that. So it stays itself. */
  private whenAwaited<T extends PromiseLike<unknown>>(unit: Unit, thenable: T): T {
    if (this.watched.has(thenable)) return thenable;
    this.watched.add(thenable);
    for (const key of STARTERS) {
      const original: unknown = Reflect.get(thenable, key);
      if (typeof original !== 'function') continue;
      const start = (...args: unknown[]): unknown => original.apply(thenable, args);
      // The caller's own `then` would hide a rejection.
      const value =
        key === 'then'
          ? (...handlers: []) => this.run(unit, () => new Promise(start)).then(...handlers)
          : (...args: unknown[]) => this.run(unit, () => start(...args));
      Reflect.defineProperty(thenable, key, { value, configurable: true, writable: true });
    }
    return thenable;
  }

  async settled(): Promise<void> {
    await this.ledger.settle([this.group]);
  }

  pending(): string[] {
    return this.ledger.pending([this.group]);
  }

  awaitIn(wait: Wait): void {
    this.priority = Math.min(this.priority, wait.priority);
    this.addWait(this, wait);
  }

  giveUp(): void {
    this.group.isPastDeadline = true;
    this.deadline.abort(new Error('The shutdown deadline has come'));
  }
}
