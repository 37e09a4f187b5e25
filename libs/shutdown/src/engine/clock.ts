/** A monotonic clock, in milliseconds. */
export interface Clock {
  now(): number;
  /** Calls back once, or never for `Infinity`. Returns a function that cancels the call. */
  after(ms: number, callback: () => void): () => void;
  /** Resolves once everything that is already queued, ticks and promises alike, has run. */
  nextTurn(): Promise<void>;
}

/** Resolves to whether `work` was fulfilled within `ms`. Rejects if `work` does so first. */
export function within(clock: Clock, ms: number, work: PromiseLike<unknown>): Promise<boolean> {
  let cancel = (): void => undefined;
  return new Promise<boolean>((resolve, reject) => {
    cancel = clock.after(ms, () => resolve(false));
    work.then(() => resolve(true), reject);
  }).finally(() => cancel());
}
