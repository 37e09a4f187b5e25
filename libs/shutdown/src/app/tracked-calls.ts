import type { Work } from '../contract/built-in.js';
import { acrossCopies } from '../support/across-copies.js';

type Runs = Pick<Work, 'run'>;

/** Tells `@Tracked()`, which has only the object that was called, which app's work a call is. */
class TrackedCalls {
  private readonly apps: Runs[] = [];
  private readonly byInstance = new WeakMap<object, Runs>();

  /** Returns a function to call when the app has closed. */
  addApp(work: Runs): () => void {
    this.apps.push(work);
    return () => void this.apps.splice(this.apps.indexOf(work), 1);
  }

  assign(instance: object, work: Runs): void {
    this.byInstance.set(instance, work);
  }

  /** An object that is no singleton provider, as one of a request, is taken to be the newest app's. */
  workOf(instance: unknown): Runs | undefined {
    return this.byInstance.get(instance as object) ?? this.apps.at(-1);
  }
}

export const trackedCalls = acrossCopies('tracked-calls.1', () => new TrackedCalls());
