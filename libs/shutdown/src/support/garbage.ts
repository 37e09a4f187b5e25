import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Runs a full collection, where the runtime allows one. */
export function collectGarbage(): void {
  try {
    setFlagsFromString('--expose-gc');
    (runInNewContext('gc') as () => void)();
  } catch {
    // It is only a shortcut. Without it, a handler that is dead gets its time like any other.
  }
}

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
