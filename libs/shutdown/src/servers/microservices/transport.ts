/** What differs between transports at shutdown. */
export interface TransportPolicy {
  readonly closeCapMs: number;
  /** Whether a balancer sends it traffic, so that it needs the delay. */
  readonly listens?: boolean;
  /** Stops new messages, where it can do so and still reply. Resolves when no more can come. */
  stopIntake?(): Promise<unknown>;
  /** Sees each message first. What it returns is given to Nest instead of calling the handler. */
  intercept?(context: unknown, isEvent: boolean): Promise<unknown> | undefined;
  close(closeTransport: () => unknown, timeUp: AbortSignal): unknown;
}
