// The client of MongoDB's driver, which Mongoose has inside it too.
import type { EventEmitter } from 'node:events';
import type { Context, Use } from './contract/built-in.js';
import { warnMissing } from './log.js';
import { waiting } from './store-uses.js';
import type { Handling } from './store.js';

interface Cursor {
  /** These two are private. Only the cursor of a change stream has the second. */
  getMore(...args: unknown[]): Promise<unknown>;
  readonly cacheResumeToken?: unknown;
  readonly findOptions?: { tailable?: boolean };
}

export interface MongoClient extends EventEmitter {
  /** Private. Older drivers keep no list of cursors. */
  readonly s?: {
    readonly activeSessions?: Set<{ inTransaction(): boolean }>;
    readonly activeCursors?: Set<Cursor>;
  };
}

interface PoolEvent {
  readonly address: string;
  readonly connectionId: number;
}

/** A connection that is checked out. `turn` orders it among the other events of its client. */
interface Lease {
  readonly use: Use;
  readonly turn: number;
}

const idOf = ({ address, connectionId }: PoolEvent): string => `${address} ${connectionId}`;

/** Returns the long polls of change streams and tailable cursors that are open now, each with the turn at which it began. */
function watchLongPolls(
  client: MongoClient,
  context: Context,
  nextTurn: () => number,
): Set<number> {
  const polls = new Set<number>();
  const watched = new WeakSet<Cursor>();
  // Not through `context.wrap`, which would keep every cursor until the app closes.
  const watch = (cursor: Cursor): void => {
    if (watched.has(cursor)) return;
    watched.add(cursor);
    const getMore = cursor.getMore.bind(cursor);
    cursor.getMore = (...args) => {
      if (!cursor.cacheResumeToken && !cursor.findOptions?.tailable) return getMore(...args);
      const turn = nextTurn();
      polls.add(turn);
      return getMore(...args).finally(() => polls.delete(turn));
    };
  };
  const cursors = client.s?.activeCursors;
  if (!cursors) return polls;
  cursors.forEach(watch);
  context.wrap(cursors, 'add', (add) => (cursor) => {
    watch(cursor);
    return add(cursor);
  });
  return polls;
}

/**
 * The driver's close cuts running operations, and only its pool's events show them. An idle change
 * stream nearly always has a connection, and is no use. A transaction has none between two writes, and is one.
 */
export function watchMongoClient(client: MongoClient, context: Context): Handling {
  const leases = new Map<string, Lease>();
  let [turns, queued] = [0, 0];
  const longPolls = watchLongPolls(client, context, () => ++turns);
  context.listen(client, 'connectionCheckOutStarted', () => queued++);
  for (const event of ['connectionCheckedOut', 'connectionCheckOutFailed'])
    context.listen(client, event, () => (queued = Math.max(0, queued - 1)));
  context.listen(client, 'connectionCheckedOut', (event: PoolEvent) =>
    leases.set(idOf(event), { use: context.use('a running operation'), turn: ++turns }),
  );
  context.listen(client, 'connectionCheckedIn', (event: PoolEvent) => leases.delete(idOf(event)));
  if (!client.s?.activeSessions) warnMissing('mongodb: MongoClient.s.activeSessions');

  return {
    uses() {
      const left = [...leases.values()];
      // Nothing says whose a connection is, so each long poll is taken to have the first that was lent after it began.
      for (const poll of longPolls) {
        const index = left.findIndex(({ turn }) => turn > poll);
        if (index >= 0) left.splice(index, 1);
      }
      return left.map(({ use }) => use);
    },
    busy() {
      const sessions = [...(client.s?.activeSessions ?? [])];
      const transactions = sessions.filter((session) => session.inTransaction());
      return [...transactions.map(() => 'an open transaction'), ...waiting(queued)];
    },
  };
}
