import type { RedisClient } from '../redis-client.js';

/** The parts of BullMQ 5 and 6 that this library uses. */
export interface Job {
  readonly id?: string;
  readonly token?: string;
  moveToWait(token?: string): Promise<unknown>;
}

interface Connections {
  /** Protected. */
  readonly connection?: { _client?: RedisClient; extraOptions?: { shared?: boolean } };
  readonly blockingConnection?: Connections['connection'];
}

/** A queue, flow producer, queue events or worker. BullMQ 6 keeps its connections in a backend. */
export interface Closable extends Connections {
  readonly name?: string;
  readonly backend?: Connections;
  close(): Promise<void>;
}

export interface Worker extends Closable {
  readonly name: string;
  readonly opts: {
    maxStalledCount?: number;
    maxStartedAttempts?: number;
    connection?: { ping?(): Promise<unknown>; connect?(): Promise<unknown> };
  };
  run(): Promise<void>;
  emit(event: 'error', error: unknown): void;
  cancelAllJobs?(reason: string): void;
  /** The rest is private or protected. */
  processorAcceptsSignal: boolean;
  readonly lockManager?: { getActiveJobCount(): number };
  readonly childPool?: { retained: Record<string, { kill(signal: string): Promise<void> }> };
  /** Runs a job and records its result. */
  processJob(job: Job, token: string, ...rest: unknown[]): Promise<unknown>;
  /** Runs the processor alone. */
  callProcessJob(job: Job, token: string, signal?: AbortSignal): Promise<unknown>;
  /** What `close()` waits for before it closes anything. */
  whenCurrentJobsFinished(reconnect?: boolean): Promise<void>;
}

/** Cuts the connections that BullMQ opened itself. With Redis down, its `close()` never does. */
export function cutConnections(closable: Closable): void {
  const { connection, blockingConnection } = closable.backend ?? closable;
  for (const one of [connection, blockingConnection]) {
    if (!one?.extraOptions?.shared) one?._client?.disconnect();
  }
}

/** The error by which a processor tells BullMQ that it has moved the job itself. */
export function waitingError(message: string): Error {
  return Object.assign(new Error(message), { name: 'WaitingError' });
}
