// How a worker stops fetching, and how connections close.
import type { Context } from '../../kit/src/contract/built-in.js';
import { countFetches, endFetch, type Fetch } from '../../kit/src/redis-client.js';
import type { Connected, Job, Worker } from './shapes.js';

/** Only BullMQ 4 moves a job with its blocking fetch. */
function fetchOf({ name, connection, blockingConnection }: Worker): Fetch {
  const [admin, fetcher] = [connection?._client, blockingConnection?._client];
  return {
    name: `BullMQ worker ${name}`,
    // BullMQ's own limit on a fetch.
    timeoutMs: 10_000,
    countOpen: () => countFetches(fetcher),
    clientIds: async () =>
      String(await admin?.client('list'))
        .split('\n')
        .filter((line) => line.includes(` name=${fetcher?.options.connectionName} `))
        .flatMap((line) => /^id=(\d+)/.exec(line)?.[1] ?? []),
    unblock: (id) => admin?.client('unblock', id),
  };
}

/**
 * `close()` is the one call that stops fetching at once and for good. This starts it, and holds it
 * between its wait for the jobs and its closing of the connection, which event handlers still need.
 */
export function beginClose(
  worker: Worker,
  context: Context,
  on: {
    jobsDone: () => Promise<void>;
    /** Runs the wait for a fetch that must not be hung up on. */
    lastFetch: (end: () => Promise<void>) => Promise<void>;
    /** A fetch that was under way has brought a job. What this returns is run. */
    lateJob: (job: Job) => Promise<Job | undefined>;
    notStored: (job: Job, error: unknown) => void;
  },
): { stopped: Promise<unknown>; finish(): Promise<void> } {
  let allow!: () => void;
  const allowed = new Promise<void>((resolve) => (allow = resolve));
  const stopped = new Promise<void>((resolve) => {
    context.wrap(worker, 'whenCurrentJobsFinished', (wait) => async (reconnect) => {
      // Only close() passes false. The other caller is the app's own pause().
      if (reconnect !== false) return on.jobsDone();
      const fetch = fetchOf(worker);
      if (fetch.countOpen() > 0) await on.lastFetch(() => endFetch(fetch, context));
      await wait(false).finally(resolve);
      await allowed;
    });
  });
  // Some versions leave their loop at once, and would drop such a job with its lock held.
  context.wrap(worker, 'nextJobFromJobData', (build) => async (...args) => {
    const job = await build(...args);
    return job && on.lateJob(job);
  });
  // A job that reports a rate limit from now on would start a wait that nothing ends.
  if (worker.waitForRateLimit)
    context.wrap(worker, 'waitForRateLimit', () => () => Promise.resolve());
  context.wrap(
    worker,
    'moveLimitedBackToWait',
    (move) => (job, token) => move(job, token).catch((error: unknown) => on.notStored(job, error)),
  );
  dropErrorsAfterClose(worker);
  // In BullMQ 5, a stall check that ends after the close sets its timer, which holds the process.
  worker.once('closed', () => (worker.opts.stalledInterval = 0));
  const closing = worker.close();
  // A hook that closes the worker itself would otherwise wait for a later step, and so for good.
  context.wrap(worker, 'close', () => on.jobsDone);
  return {
    stopped: Promise.race([stopped, closing]),
    finish() {
      allow();
      return closing;
    },
  };
}

export function killSandboxes({ childPool }: Worker): Promise<unknown> {
  return Promise.all(
    Object.values(childPool?.retained ?? {}).map((child) => child.kill('SIGKILL')),
  );
}

/** BullMQ 6 keeps each client behind a proxy, which the search for a socket's owner does not enter. */
export function socketsOf(connected: Connected): unknown[] {
  const { connection, blockingConnection } = connected.backend ?? connected;
  return [connection, blockingConnection].map((one) => one?._client?.stream);
}

/** Cuts the connections that BullMQ opened itself. With Redis down, its `close()` never does. */
export function cutConnections(connected: Connected): void {
  const { connection, blockingConnection } = connected.backend ?? connected;
  for (const one of [connection, blockingConnection]) {
    if (!(one?.extraOptions ?? one)?.shared) one?._client?.disconnect();
  }
}

/**
 * A BullMQ 5 connection that is closed in its handshake drops its listeners and then emits the
 * handshake's error, which would end the process. That can be after `app.close()`, so this stays.
 */
export function dropErrorsAfterClose({ connection, blockingConnection }: Connected): void {
  for (const one of [connection, blockingConnection].filter((one) => one !== undefined)) {
    const emit = one.emit.bind(one);
    one.emit = (event: string, ...args: unknown[]): boolean =>
      one.listenerCount(event) > 0 && emit(event, ...args);
  }
}
