import type { EventEmitter } from 'node:events';
import type { RedisClient } from '../../support/redis-client.js';

/** The parts of BullMQ 5 and 6 that this library uses. */
export interface Job {
  readonly id?: string;
  readonly token?: string;
  moveToWait(token?: string): Promise<unknown>;
  moveToDelayed(timestamp: number, token?: string): Promise<unknown>;
}

interface Connection extends EventEmitter {
  readonly _client?: RedisClient;
  readonly extraOptions?: { shared?: boolean };
  /** The same, in older versions. */
  readonly shared?: boolean;
}

interface Connections {
  /** Protected. */
  readonly connection?: Connection;
  readonly blockingConnection?: Connection;
}

/** A queue, flow producer, queue events or worker. BullMQ 6 keeps its connections in a backend. */
export interface Closable extends Connections {
  readonly name?: string;
  readonly backend?: Connections;
  readonly scripts?: { version?: string };
  close(): Promise<void>;
}

export interface Worker extends Closable {
  readonly name: string;
  readonly opts: {
    maxStalledCount?: number;
    maxStartedAttempts?: number;
    stalledInterval?: number;
    connection?: { ping?(): Promise<unknown>; connect?(): Promise<unknown> };
  };
  run(): Promise<void>;
  emit(event: 'error', error: unknown): void;
  once(event: 'closed', listener: () => void): void;
  cancelAllJobs?(reason: string): void;
  /** The rest is private or protected. */
  processorAcceptsSignal: boolean;
  readonly lockManager?: { getActiveJobCount(): number };
  readonly childPool?: { retained: Record<string, { kill(signal: string): Promise<void> }> };
  /** Makes a job of each that was fetched. */
  nextJobFromJobData(...args: unknown[]): Promise<Job | undefined>;
  /** Runs a job and records its result. */
  processJob(job: Job, token: string, ...rest: unknown[]): Promise<unknown>;
  /** Runs the processor alone. */
  callProcessJob(job: Job, token: string, signal?: AbortSignal): Promise<unknown>;
  /** What `close()` waits for before it closes anything. */
  whenCurrentJobsFinished(reconnect?: boolean): Promise<void>;
}

/** The installed version, if it is one from before `WaitingError`, which a hand-back needs. */
export function versionWithoutHandBack({
  backend,
  scripts,
}: Pick<Closable, 'backend' | 'scripts'>): string | undefined {
  const version = scripts?.version ?? 'before 5.55';
  const isOld = !scripts?.version || version.localeCompare('5.55.0', 'en', { numeric: true }) < 0;
  return isOld && !backend ? version : undefined;
}

/** Cuts the connections that BullMQ opened itself. With Redis down, its `close()` never does. */
export function cutConnections(closable: Closable): void {
  const { connection, blockingConnection } = closable.backend ?? closable;
  for (const one of [connection, blockingConnection]) {
    if (!(one?.extraOptions ?? one)?.shared) one?._client?.disconnect();
  }
}

/**
 * A BullMQ 5 connection that is closed in its handshake drops its listeners and then emits the
 * handshake's error, which would end the process. That can be after `app.close()`, so this stays.
 */
export function dropErrorsAfterClose({ connection, blockingConnection }: Closable): void {
  for (const one of [connection, blockingConnection].filter((one) => one !== undefined)) {
    const emit = one.emit.bind(one);
    one.emit = (event: string, ...args: unknown[]): boolean =>
      one.listenerCount(event) > 0 && emit(event, ...args);
  }
}

/** The error by which a processor tells BullMQ that it has moved the job itself. */
export function waitingError(message: string): Error {
  return Object.assign(new Error(message), { name: 'WaitingError' });
}
