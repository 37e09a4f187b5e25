/** A monotonic clock, in milliseconds. */
export interface Clock {
  now(): number;
  /** Calls back once, or never for `Infinity`. Returns a function that cancels the call. */
  after(ms: number, callback: () => void): () => void;
  /** As `after`, but it does not keep the process alive. */
  idly(ms: number, callback: () => void): () => void;
  /** Resolves once everything that is already queued, ticks and promises alike, has run. */
  nextTurn(): Promise<void>;
}
