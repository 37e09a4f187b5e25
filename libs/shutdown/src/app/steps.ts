import type { Clock } from '../../../kit/src/clock.js';
import { createWait, type Wait } from '../../../kit/src/wait.js';
import { outcomeOf, type Outcome, type Task } from '../engine/drain.js';
import { Results } from '../engine/results.js';
import { Runner } from '../engine/runner.js';
import type { AppState } from './app-state.js';
import { placeOf, type Slot } from './plan.js';

/** The steps of one app's shutdown, and what has become of them. Every other part adds its own here. */
export class Steps {
  readonly results: Results;
  readonly runner: Runner;
  /** A wait that runs out under a name is recorded as a fault. */
  readonly wait: Wait;

  constructor(
    clock: Clock,
    private readonly state: AppState,
    onFault: (outcome: Outcome) => void,
  ) {
    this.results = new Results(onFault);
    this.runner = new Runner(clock, this.results);
    this.wait = createWait(clock, (name, ms) =>
      this.results.record(outcomeOf({ name, priority: 0 }, ms, { pending: [], cap: 'fixed' })),
    );
  }

  /** Returns a function that removes the task again. */
  add(slot: Slot, task: Task, priority?: number): () => void {
    return this.runner.add(
      Object.assign(task, placeOf(slot, priority), slot === 'app' && { cap: 'timeoutMs' as const }),
    );
  }

  /** Records an error that belongs to no drain. Before a shutdown it does nothing. */
  fault(name: string, thrown: unknown): void {
    if (this.state.isStopping)
      this.results.recordStray(outcomeOf({ name, priority: 0 }, 0, { thrown }));
  }
}

/** What nearly every part of an app is given. */
export interface Basics {
  readonly clock: Clock;
  readonly state: AppState;
  readonly steps: Steps;
}
