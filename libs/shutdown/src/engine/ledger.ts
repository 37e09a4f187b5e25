import { defer, finalize, type Observable } from 'rxjs';
import { nextTurn } from '../support/clock.js';

export interface Work {
  readonly name: string;
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

interface Store<T> extends Iterable<T> {
  readonly size: number;
  add(work: T): void;
  delete(work: T): void;
}

/** Work in progress that a drain can wait for, and name while it waits. */
export class WorkSet<T extends Work = Work> {
  private readonly waiters: (() => void)[] = [];

  constructor(private readonly items: Store<T> = new Set<T>()) {}

  get size(): number {
    return this.items.size;
  }

  values(): T[] {
    return [...this.items];
  }

  names(): string[] {
    return this.values().map((work) => work.name);
  }

  add(work: T): void {
    this.items.add(work);
  }

  delete(work: T): void {
    this.items.delete(work);
    if (this.waiters.length > 0 && this.items.size === 0) {
      this.waiters.splice(0).forEach((wake) => wake());
    }
  }

  /** Holds `work` until `result` settles, if it is a promise. A rejection stays the caller's. */
  during<R>(work: T, result: R): R {
    if (!isThenable(result)) return result;
    this.add(work);
    return Promise.resolve(result).finally(() => this.delete(work)) as R;
  }

  /** Holds `work` while the stream has a subscriber. */
  whileSubscribed<V>(work: T, stream: Observable<V>): Observable<V> {
    return defer(() => {
      this.add(work);
      return stream.pipe(finalize(() => this.delete(work)));
    });
  }

  /**
   * Resolves when the set is empty and stays so for a turn of the event loop. That turn lets
   * a reply be sent, or one stage of some work hand over to the next.
   */
  async idle(): Promise<void> {
    do {
      if (this.items.size > 0) await new Promise<void>((wake) => this.waiters.push(wake));
      await nextTurn();
    } while (this.items.size > 0);
  }
}
