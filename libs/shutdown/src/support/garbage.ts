import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Collector } from '../engine/work-waiter.js';

/** A heap of 1.3 GB has been seen to stall for 1.6 s. */
const STALL_MS_PER_BYTE = 1_600 / 1.3e9;

/** Node has no API for a collection. V8 gives `gc` to each context that is made while a flag is on. */
function exposeCollector(): () => void {
  setFlagsFromString('--expose-gc');
  try {
    return runInNewContext('gc') as () => void;
  } finally {
    setFlagsFromString('--no-expose-gc');
  }
}

export const collector: Collector = {
  stallMs: () => getHeapStatistics().used_heap_size * STALL_MS_PER_BYTE,
  collect() {
    try {
      void (globalThis.gc ?? exposeCollector())();
    } catch {
      // Another runtime may not allow it. A handler that is dead then gets its time like any other.
    }
  },
};

/** Objects that are listed for as long as something else keeps them. */
export class WeakList<T extends object> {
  private refs: WeakRef<T>[] = [];

  add(member: T): void {
    this.refs = this.refs.filter((ref) => (ref.deref() ?? member) !== member);
    this.refs.push(new WeakRef(member));
  }

  delete(member: T): void {
    this.refs = this.refs.filter((ref) => ref.deref() !== member);
  }

  /** Oldest first. */
  values(): T[] {
    return this.refs.flatMap((ref) => ref.deref() ?? []);
  }
}
