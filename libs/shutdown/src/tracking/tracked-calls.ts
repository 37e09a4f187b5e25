import type { WorkGroup } from '../engine/work.js';
import { acrossCopies } from '../support/across-copies.js';
import { WeakList } from '../support/garbage.js';

/** Tells `@Tracked()`, which has only the object that was called, which app's work a call is. */
class TrackedCalls {
  /** Weak, since a test need not close its app. */
  private readonly apps = new WeakList<WorkGroup>();
  private readonly byInstance = new WeakMap<object, WorkGroup>();

  /** Returns a function to call when the app has closed. */
  addApp(work: WorkGroup): () => void {
    this.apps.add(work);
    return () => this.apps.delete(work);
  }

  assign(instance: object, work: WorkGroup): void {
    this.byInstance.set(instance, work);
  }

  /** An object that is no singleton provider, as one of a request, is taken to be the newest app's. */
  workOf(instance: unknown): WorkGroup | undefined {
    return this.byInstance.get(instance as object) ?? this.apps.values().at(-1);
  }
}

export const trackedCalls = acrossCopies('tracked-calls', () => new TrackedCalls());
