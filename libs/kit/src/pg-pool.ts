// The pools and clients of `pg`, which TypeORM has inside it too.
import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type * as Pg from 'pg';
import type { Context, Use } from './contract/built-in.js';
import { Lent } from './store-uses.js';
import { unrefUntilUsed } from './unref.js';

export interface Client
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

export function watchTransactions(client: Client): void {
  if (client.getTransactionStatus || statuses.has(client)) return;
  statuses.set(client, 'I');
  client.connection?.on('readyForQuery', ({ status }: { status: string }) =>
    statuses.set(client, status),
  );
}

export function transactionOf(client: Client): string[] {
  const status = client.getTransactionStatus?.() ?? statuses.get(client) ?? 'I';
  return status === 'I' ? [] : ['an open transaction'];
}

/** It is held for good, as one from the boot is. */
const LISTENING: Use = { name: 'a connection that listens', beganAt: 'boot' };

const isListening = (client: Client): boolean =>
  client.listenerCount('notification') > 0 && client.readyForQuery === true;

export function unrefIdleClient({ readyForQuery, connection }: Client): void {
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
  pool._clients.forEach(watchTransactions);
  context.listen(pool, 'connect', watchTransactions);
  context.listen(pool, 'acquire', lent.take);
  const listening = (): Use[] => (checkedOut().some(isListening) ? [LISTENING] : []);
  return {
    uses: () => [...lent.list(), ...listening()],
    transactions: () => checkedOut().flatMap(transactionOf),
  };
}
