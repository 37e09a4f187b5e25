/** What a drain is called with. */
export interface DrainContext {
  /** Aborts when this drain's time is up. */
  readonly signal: AbortSignal;
  /** Why the app is shutting down, such as `SIGTERM`. */
  readonly reason: string;
}
