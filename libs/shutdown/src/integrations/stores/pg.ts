import type { EventEmitter } from 'node:events';
import { store } from './store.js';

interface Client {
  readonly readyForQuery: boolean;
  /** Private. After each statement the server says whether a transaction is open; `I` means idle. */
  readonly connection?: {
    on(event: 'readyForQuery', listener: (message: { status: string }) => void): void;
  };
  /** The same, in newer versions. */
  getTransactionStatus?(): string | null;
  end(): Promise<void>;
}

interface Pool extends EventEmitter {
  readonly totalCount: number;
  readonly idleCount: number;
  readonly waitingCount: number;
  readonly ending: boolean;
  end(): Promise<void>;
  /** Private: all of its clients, and those that are not checked out. */
  readonly _clients: Client[];
  readonly _idle: { client: Client }[];
}

/** `pg`'s pool. A client that is checked out but idle, as for `LISTEN` or a lock, does not hold it. */
export const pg = store<Pool>({
  name: 'pg',
  phase: 'database',
  has: ['totalCount', 'idleCount', 'waitingCount', 'end'],
  needs: ['_clients', '_idle'],
  closers: ['end'],
  adopt(pool, context) {
    const statuses = new WeakMap<Client, string>();
    const follow = (client: Client): void => {
      if (client.getTransactionStatus) return;
      client.connection?.on('readyForQuery', ({ status }) => statuses.set(client, status));
    };
    pool._clients.forEach(follow);
    context.listen(pool, 'connect', follow);
    const checkedOut = (): Client[] =>
      pool._clients.filter((one) => !pool._idle.some(({ client }) => client === one));
    const activityOf = (client: Client): string[] => {
      if (!client.readyForQuery) return ['a running query'];
      const status = client.getTransactionStatus?.() ?? statuses.get(client) ?? 'I';
      return status === 'I' ? [] : ['an open transaction'];
    };
    // The server rolls back the transaction of a client that leaves.
    const endClients = (): Promise<unknown> =>
      Promise.all(pool._clients.map((client) => client.end()));
    return {
      waitsFor: 'the connection pool to end',
      entry: [pool, 'connect'],
      busy: () => [
        ...checkedOut().flatMap(activityOf),
        ...Array<string>(pool.waitingCount).fill('a waiting query'),
      ],
      cut: () => void endClients().catch(() => undefined),
      close() {
        // This ends the idle clients at once, and would then wait for the others to be released.
        if (!pool.ending) pool.end().catch(() => undefined);
        return endClients();
      },
    };
  },
});
