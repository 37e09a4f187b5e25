import type { Use } from '../../kit/src/contract/built-in.js';
import {
  transactionOf,
  unrefIdleClient,
  unrefIdlePool,
  watchPool,
  watchTransactions,
  type Client,
  type Pool,
} from '../../kit/src/pg-pool.js';
import { store } from '../../kit/src/store.js';
import { waiting } from '../../kit/src/store-uses.js';

/** The server rolls back the transaction of a client that leaves. */
const end = (client: Client): unknown => client.end().catch(() => undefined);

export const pgPool = store<Pool>({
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

export const pgClient = store<Client>({
  name: 'pg',
  phase: 'database',
  has: ['escapeIdentifier', 'setTypeParser', 'end'],
  needs: ['_connected', '_queryable'],
  closers: ['end'],
  fits: (client) => !client.release,
  adopt(client, context) {
    watchTransactions(client);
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
