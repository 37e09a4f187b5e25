// `Symbol.for`, since a job or an error may meet another copy of this package, or the test kit.
import type { CheckpointStore, StopReason } from './contract/job-store.js';

/** On a job whose worker is drained. */
export const JOB_RUN = Symbol.for('nestjs-drain.job-run');

export interface StoppableRun {
  /**
   * Set by `ResumableJobs`. Whatever the processor then returns or throws, the job goes back to
   * its queue, or is left to its new owner.
   */
  stopReason?: StopReason;
  /** For a job that was taken after the signal, because the app's own work awaits it. It replaces the app's `stopSignal`. */
  stopSignal?: AbortSignal;
}

/** On a job of the test kit, which brings its own store and its own shutdown. */
export const TEST_SETUP = Symbol.for('nestjs-drain.test-setup');

export interface TestSetup {
  readonly store: CheckpointStore;
  readonly stopSignal: AbortSignal;
}

/** On the error that only stops a resumable job, so that an error tracker can leave it out. */
export const INTERRUPTION = Symbol.for('nestjs-drain.interruption');
