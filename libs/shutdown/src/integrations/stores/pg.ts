// Tested with pg 8.23 and postgres.js 3.4.
import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type * as Pg from 'pg';
import type { Context, Use } from '../../contract/built-in.js';
import type { AnyFunction } from '../../support/patches.js';
import { unrefUntilUsed } from '../../support/unref.js';
import { store } from './store.js';
import { Lent, RunningCalls, waiting } from './uses.js';

interface Client
  extends EventEmitter, Pick<Pg.Client, 'end' | 'escapeIdentifier' | 'setTypeParser'> {
  readonly readyForQuery?: boolean;
  /** Private. After each statement the server says whether a transaction is open; `I` means idle. */
  readonly connection?: EventEmitter & { stream: Socket };
  readonly _connected: boolean;
  readonly _queryable: boolean;
  readonly _ending: boolean;
  /** The queries that wait for the running one. The first name is that of newer versions. */
  readonly _queryQueue?: unknown[];
  readonly queryQueue?: unknown[];
  /** Newer versions keep that status. */
  getTransactionStatus?(): string | null;
  /** On one that belongs to a pool. */
  readonly release?: unknown;
}

export interface Pool
  extends EventEmitter, Pick<Pg.Pool, 'totalCount' | 'idleCount' | 'waitingCount' | 'end'> {
  /** Private: all of its clients, and those that are not checked out. */
  readonly _clients: Client[];
  readonly _idle: { client: Client; timeoutId?: NodeJS.Timeout }[];
}

const statuses = new WeakMap<Client, string>();

function follow(client: Client): void {
  if (client.getTransactionStatus || statuses.has(client)) return;
  statuses.set(client, 'I');
  client.connection?.on('readyForQuery', ({ status }: { status: string }) =>
    statuses.set(client, status),
  );
}

function transactionOf(client: Client): string[] {
  const status = client.getTransactionStatus?.() ?? statuses.get(client) ?? 'I';
  return status === 'I' ? [] : ['an open transaction'];
}

/** It is held for good, as one from the boot is. */
const LISTENING: Use = { name: 'a connection that listens', beganAt: 'boot' };

const isListening = (client: Client): boolean =>
  client.listenerCount('notification') > 0 && client.readyForQuery === true;

/** The server rolls back the transaction of a client that leaves. */
const end = (client: Client): unknown => client.end().catch(() => undefined);

function unrefIdleClient({ readyForQuery, connection }: Client): void {
  if (readyForQuery && connection) unrefUntilUsed(connection.stream);
}

/** Each idle client also has a timer, which would close it. */
export function unrefIdlePool(pool: Pool): void {
  pool._clients.forEach(unrefIdleClient);
  for (const { timeoutId } of pool._idle) timeoutId?.unref();
}

/**
 * The work of the clients that a pool has lent, but for those that `isKnown` answers for. A client
 * that listens, or that was checked out during the boot, holds the pool only by a transaction.
 */
export function watchPool(
  pool: Pool,
  context: Context,
  isKnown: (client: object) => boolean = () => false,
): { uses: () => Use[]; transactions: () => string[] } {
  const checkedOut = (): Client[] =>
    pool._clients.filter(
      (one) => !isKnown(one) && !pool._idle.some(({ client }) => client === one),
    );
  const lent = new Lent(context, () =>
    checkedOut().filter((one) => !isListening(one) && transactionOf(one).length === 0),
  );
  pool._clients.forEach(follow);
  context.listen(pool, 'connect', follow);
  context.listen(pool, 'acquire', lent.take);
  const listening = (): Use[] => (checkedOut().some(isListening) ? [LISTENING] : []);
  return {
    uses: () => [...lent.list(), ...listening()],
    transactions: () => checkedOut().flatMap(transactionOf),
  };
}

const pool = store<Pool>({
  name: 'pg',
  phase: 'database',
  has: ['totalCount', 'idleCount', 'waitingCount', 'end'],
  needs: ['_clients', '_idle'],
  closers: ['end'],
  adopt(pool, context) {
    const { uses, transactions } = watchPool(pool, context);
    return {
      // A client that is still connecting does not show yet that it belongs to a pool.
      owns: ['_clients', '_idle'].map((field) => [pool, field]),
      uses,
      busy: () => [...transactions(), ...waiting(pool.waitingCount)],
      cut: () => pool._clients.forEach(end),
      unrefIdle: () => unrefIdlePool(pool),
    };
  },
});

const client = store<Client>({
  name: 'pg',
  phase: 'database',
  has: ['escapeIdentifier', 'setTypeParser', 'end'],
  needs: ['_connected', '_queryable'],
  closers: ['end'],
  fits: (client) => !client.release,
  adopt(client, context) {
    follow(client);
    const isUp = (): boolean => client._connected && client._queryable && !client._ending;
    const isQuerying = (): boolean => isUp() && !client.readyForQuery;
    // Each statement is a use of its own, so that a loop of them shows as one that keeps coming back.
    let statement: Use | undefined;
    if (client.connection)
      context.listen(client.connection, 'readyForQuery', () => (statement = undefined));
    const queued = (): unknown[] => client._queryQueue ?? client.queryQueue ?? [];
    return {
      uses: () => (isQuerying() ? [(statement ??= context.use('a running query'))] : []),
      busy: () => (isUp() ? [...transactionOf(client), ...waiting(queued().length)] : []),
      unrefIdle: () => unrefIdleClient(client),
    };
  },
});

interface Query {
  readonly handler: unknown;
  readonly executed: boolean;
  handle: AnyFunction;
  resolve: AnyFunction;
  reject: AnyFunction;
}

interface Sql {
  unsafe(text: string): Query;
  readonly begin: unknown;
  readonly listen: unknown;
  reserve?(): Promise<{ release(): void }>;
  end(options?: { timeout: number }): Promise<void>;
}

/** It has no counters, and its queries come from a call of the store itself. Each starts in its class's `handle`. */
function watchQueries(sql: Sql, calls: RunningCalls, context: Context): void {
  const sample = sql.unsafe('');
  const prototype = Reflect.getPrototypeOf(sample) as Query;
  const { handle } = prototype;
  context.wrap(
    prototype,
    'handle',
    () =>
      function (this: Query, ...args: unknown[]): unknown {
        if (this.handler === sample.handler && !this.executed) {
          const done = calls.begin('a running query');
          for (const key of ['resolve', 'reject'] as const) {
            const settle = this[key].bind(this);
            this[key] = (value: unknown): unknown => (done(), settle(value));
          }
        }
        return handle.apply(this, args);
      },
  );
}

/** A reserved connection has queries of its own, and is in use until it is released. */
function watchReserve(sql: Sql, calls: RunningCalls, context: Context): void {
  if (!sql.reserve) return;
  context.wrap(sql, 'reserve', (reserve) => async () => {
    const done = calls.begin('a connection in use');
    const reserved = await reserve().catch((error: unknown) => {
      done();
      throw error;
    });
    const release = reserved.release.bind(reserved);
    reserved.release = () => {
      done();
      release();
    };
    return reserved;
  });
}

const postgresJs = store<Sql>({
  name: 'postgres',
  phase: 'database',
  has: ['unsafe', 'begin', 'listen', 'end'],
  closers: ['end'],
  adopt(sql, context) {
    const calls = new RunningCalls(context);
    const close = sql.end.bind(sql);
    watchQueries(sql, calls, context);
    watchReserve(sql, calls, context);
    calls.watch(sql, 'begin', 'an open transaction');
    return { uses: calls.list, cut: () => void close({ timeout: 0 }) };
  },
});

export const postgresStores = [pool, client, postgresJs];
