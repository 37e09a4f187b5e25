// The members of BullMQ 4, 5 and 6 that are in use, and how a worker is recognised.
import type { EventEmitter } from 'node:events';
import type * as BullMq from 'bullmq';
import type { Match } from '../../kit/src/contract/built-in.js';
import type { RedisClient } from '../../kit/src/redis-client.js';

export interface Job extends Pick<
  BullMq.Job,
  'id' | 'token' | 'queueName' | 'moveToDelayed' | 'extendLock'
> {
  /** Protected: for a running job, its worker. */
  readonly queue: Worker;
  moveToWait?(token?: string): Promise<unknown>;
  moveToCompleted(...args: unknown[]): Promise<unknown>;
}

interface Connection extends EventEmitter {
  readonly _client?: RedisClient & {
    options: { connectionName?: string };
    client(...words: string[]): Promise<unknown>;
  };
  readonly extraOptions?: { shared?: boolean };
  /** The same, in older versions. */
  readonly shared?: boolean;
}

interface Backend {
  readonly version?: string;
  readonly client?: Promise<object>;
  readonly connection?: Connection;
  readonly blockingConnection?: Connection;
}

/** A queue, flow producer, queue events or worker. BullMQ 6 keeps its connections in a backend. */
export interface Connected extends Backend {
  readonly name?: string;
  readonly backend?: Backend;
  readonly scripts?: { version?: string };
  /** Protected: the class of its jobs. */
  readonly Job?: { prototype: object };
  close(): Promise<void>;
}

export interface Worker
  extends
    Connected,
    Pick<
      BullMq.Worker,
      'run' | 'isRunning' | 'isPaused' | 'pause' | 'getNextJob' | 'startStalledCheckTimer' | 'toKey'
    > {
  readonly name: string;
  readonly opts: {
    concurrency?: number;
    lockDuration: number;
    maxStalledCount?: number;
    maxStartedAttempts?: number;
    stalledInterval?: number;
    connection?: { ping?(): Promise<unknown>; connect?(): Promise<unknown> };
  };
  emit(event: string, ...args: unknown[]): boolean;
  once(event: 'closed', listener: () => void): void;
  /** From 5.64 on. */
  cancelAllJobs?(reason: string): void;
  /** The rest is private or protected. */
  processorAcceptsSignal: boolean;
  readonly processFn?: () => unknown;
  readonly Job: { prototype: object; fromId(worker: Worker, id: string): Promise<Job | undefined> };
  readonly lockManager?: { trackedJobs: Map<string, { token: string }> };
  readonly childPool?: { retained: Record<string, { kill(signal: string): Promise<void> }> };
  nextJobFromJobData(...args: unknown[]): Promise<Job | undefined>;
  closing?: Promise<void>;
  processJob(job: Job, token: string, ...rest: unknown[]): Promise<unknown>;
  callProcessJob(job: Job, token: string, signal?: AbortSignal): Promise<unknown>;
  handleCompleted(result: unknown, job: Job, ...rest: unknown[]): Promise<unknown>;
  handleFailed(error: unknown, job: Job, ...rest: unknown[]): Promise<unknown>;
  whenCurrentJobsFinished(reconnect?: boolean): Promise<void>;
  waitForRateLimit?(): Promise<void>;
  moveLimitedBackToWait(job: Job, token: string): Promise<unknown>;
}

export const WORKER: Match<Worker> = {
  has: ['getNextJob', 'startStalledCheckTimer', 'run'],
  needs: ['processJob', 'callProcessJob', 'nextJobFromJobData', 'whenCurrentJobsFinished'],
  version: ({ backend, scripts }) => (backend ?? scripts)?.version,
};
