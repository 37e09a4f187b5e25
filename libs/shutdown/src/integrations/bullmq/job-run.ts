import type { Job } from './internals.js';

/** `Symbol.for`, since a job may meet another copy of this package, or the test kit. */
export const JOB_RUN = Symbol.for('nestjs-drain.job-run');

/** One run of a job on a drained worker. `ResumableJobs` finds it on the job. */
export interface JobRun {
  readonly name: string;
  readonly job: Job;
  readonly token: string;
  /**
   * Set by `ResumableJobs`. Whatever the processor then returns or throws, the job goes back to
   * its queue, or is left to its new owner.
   */
  verdict?: 'interrupted' | 'lock lost';
  /** The one attempt to return the job to its queue. */
  handingBack?: Promise<unknown>;
}
