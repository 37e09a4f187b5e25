/** Why a resumable job stops early: for the shutdown, or because another worker owns it now. */
export type StopReason = 'interrupted' | 'lock lost';

/** Where a job's checkpoint is kept. */
export interface CheckpointStore {
  load(): Promise<string | undefined>;
  /** Resolves to false, and writes nothing, if this run no longer holds the job's lock. */
  save(json: string): Promise<boolean>;
}

/** One run of a job, as `ResumableJobs` needs it from a queue library. */
export interface ResumableJob {
  readonly name: string;
  readonly store: CheckpointStore;
  /** Aborts when the job should start nothing new. */
  readonly stopSignal: AbortSignal | undefined;
  /** Tells the worker that the run stops here, and returns the error to throw through the job. */
  stop(reason: StopReason): Error;
  /** Returns the job to its queue, unless its worker will. */
  requeue(): Promise<void>;
}
