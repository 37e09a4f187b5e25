// Tested with Prisma 5.22 to 7.10, Mongoose 8.24, MikroORM 6.6, Sequelize 6.37, Knex 3, Kysely 0.28,
// Drizzle 0.45 and mysql2 3.
import type { EventEmitter } from 'node:events';
import { types } from 'node:util';
import type { Context, Integration, Use } from '../../contract/built-in.js';
import { store } from './store.js';
import { Lent, RunningCalls, waiting } from './uses.js';

type Async = (...args: unknown[]) => Promise<unknown>;
/** An object with these methods. */
type With<Method extends string> = Record<Method, Async>;

const prisma = store<With<'$disconnect' | '$connect' | '$transaction'>>({
  name: 'prisma',
  phase: 'database',
  has: ['$disconnect', '$connect', '$transaction'],
  closers: ['$disconnect'],
  adopt(client, context, label) {
    // The search does not look inside a proxy, and a service that extends the client may keep its pool in a field.
    for (const field of Object.keys(client).filter((key) => !/^[$_]/.test(key))) {
      const value: unknown = Object.getOwnPropertyDescriptor(client, field)?.value;
      if (Object(value) === value && !types.isProxy(value))
        context.expose(value as object, `${label}.${field}`);
    }
    const calls = new RunningCalls(context);
    // Private. Every query goes through it.
    calls.watch(client, '_request', 'a running query');
    calls.watch(client, '$transaction', 'an open transaction');
    // Its connections are out of reach. But it connects again on its next use, so an idle one may drop them.
    const disconnect = client.$disconnect.bind(client);
    let droppedAfter: number | undefined;
    function unrefIdle(): void {
      if (calls.list().length > 0 || droppedAfter === calls.total) return;
      droppedAfter = calls.total;
      // If this fails, the connections only go on holding the process.
      disconnect().catch(() => undefined);
    }
    return { uses: calls.list, unrefIdle };
  },
});

/** The pool of Knex. It is missing once that has closed. */
interface Tarn {
  readonly used: { resource: object }[];
  numPendingAcquires(): number;
  on(event: 'acquireSuccess', listener: (id: number, connection: object) => void): void;
}

interface Knex extends With<'destroy' | 'raw' | 'queryBuilder' | 'batchInsert'> {
  readonly isTransaction?: boolean;
  readonly client: { pool?: Tarn };
}

const knex = store<Knex>({
  name: 'knex',
  phase: 'database',
  has: ['queryBuilder', 'batchInsert', 'raw', 'destroy'],
  closers: ['destroy'],
  fits: ({ isTransaction }) => !isTransaction,
  adopt(database, context) {
    const { client } = database;
    const lent = new Lent(context, () => client.pool?.used.map(({ resource }) => resource) ?? []);
    client.pool?.on('acquireSuccess', (_id, connection) => lent.take(connection));
    return {
      uses: lent.list,
      busy: () => waiting(client.pool?.numPendingAcquires() ?? 0),
    };
  },
});

interface MikroOrm extends With<'close' | 'isConnected' | 'getMetadata'> {
  readonly em: { getConnection(): With<'begin' | 'commit' | 'rollback'> };
}

/** A transaction of `em.begin()` lasts until it is given to `commit` or `rollback`. */
function watchManualTransactions(
  connection: With<'begin' | 'commit' | 'rollback'>,
  calls: RunningCalls,
  context: Context,
): void {
  const ends = new WeakMap<object, () => void>();
  context.wrap(connection, 'begin', (begin) => async (...args) => {
    const transaction = (await begin(...args)) as object;
    ends.set(transaction, calls.begin('an open transaction'));
    return transaction;
  });
  calls.watch(connection, 'begin', 'an open transaction');
  for (const method of ['commit', 'rollback'] as const) {
    context.wrap(
      connection,
      method,
      (end) =>
        (transaction, ...rest) =>
          end(transaction, ...rest).finally(ends.get(transaction as object)),
    );
  }
}

const mikroOrm = store<MikroOrm>({
  name: 'mikro-orm',
  phase: 'database',
  has: ['em', 'isConnected', 'getMetadata', 'close'],
  closers: ['close'],
  adopt(orm, context) {
    const connection = orm.em.getConnection();
    const calls = new RunningCalls(context);
    calls.watch(connection, 'execute', 'a running query');
    calls.watch(connection, 'transactional', 'an open transaction');
    watchManualTransactions(connection, calls, context);
    return { uses: calls.list };
  },
});

interface SequelizePool {
  /** Private. A connection has a new entry each time that it is lent. */
  readonly _inUseObjects?: object[];
  /** With replication, in place of those. */
  readonly read?: SequelizePool;
  readonly write?: SequelizePool;
}

interface Sequelize extends With<'close' | 'authenticate' | 'getQueryInterface'> {
  readonly connectionManager: With<'getConnection'> & { pool: SequelizePool };
}

const sequelize = store<Sequelize>({
  name: 'sequelize',
  phase: 'database',
  has: ['getQueryInterface', 'authenticate', 'close'],
  needs: ['connectionManager'],
  closers: ['close'],
  adopt(database, context) {
    const { connectionManager: manager } = database;
    const pools = (): SequelizePool[] => [
      manager.pool.read ?? manager.pool,
      manager.pool.write ?? {},
    ];
    const lent = new Lent(context, () => pools().flatMap((pool) => pool._inUseObjects ?? []));
    const calls = new RunningCalls(context);
    calls.watch(manager, 'getConnection', 'a waiting query');
    // It has no event for a connection that is lent. To list them dates the new one.
    context.wrap(
      manager,
      'getConnection',
      (get) =>
        (...args) =>
          get(...args).finally(lent.list),
    );
    return {
      uses: lent.list,
      busy: () => calls.list().map(({ name }) => name),
    };
  },
});

const kysely = store<
  With<'destroy' | 'selectFrom' | 'connection'> & {
    isTransaction: boolean;
    getExecutor(): { adapter: object };
  }
>({
  name: 'kysely',
  phase: 'database',
  has: ['selectFrom', 'connection', 'destroy'],
  needs: ['getExecutor'],
  closers: ['destroy'],
  fits: ({ isTransaction }) => !isTransaction,
  adopt(database, context) {
    const calls = new RunningCalls(context);
    const executor = database.getExecutor();
    // `withSchema()` and `withPlugin()` make other executors on the same pool, which share its adapter.
    const isOfThisPool = (_args: unknown[], self: unknown): boolean =>
      (self as typeof executor).adapter === executor.adapter;
    calls.watch(
      Reflect.getPrototypeOf(executor) as object,
      'provideConnection',
      'a connection in use',
      isOfThisPool,
    );
    return { uses: calls.list };
  },
});

/** Drizzle has no close of its own. Its pool is found like any other. */
const drizzle: Integration = {
  name: 'drizzle',
  setup(context) {
    type Database = With<'selectDistinct' | 'transaction'> & {
      $client?: object;
      session: { client?: object };
    };
    context.each<Database>(
      { has: ['selectDistinct', 'transaction'], needs: ['session'] },
      (database, label) => {
        // `$client` came in 0.34.
        const client = database.$client ?? database.session.client;
        if (client) context.expose(client, label);
      },
    );
  },
};

/** The pool with callbacks. Its lists are private. */
interface MysqlPool extends EventEmitter {
  readonly _allConnections: { toArray(): object[] };
  readonly _freeConnections: { toArray(): object[] };
  readonly _connectionQueue: { length: number };
}

/** Or the one with promises, which has the former as its `pool`. */
const mysql2 = store<
  With<'getConnection' | 'releaseConnection' | 'execute' | 'end'> & { pool?: MysqlPool }
>({
  name: 'mysql2',
  phase: 'database',
  has: ['getConnection', 'releaseConnection', 'execute', 'end'],
  closers: ['end'],
  fits: (given) => '_allConnections' in (given.pool ?? given),
  adopt(given, context) {
    const pool = given.pool ?? (given as object as MysqlPool);
    const lent = new Lent(context, () => {
      const free = pool._freeConnections.toArray();
      return pool._allConnections.toArray().filter((one) => !free.includes(one));
    });
    context.listen(pool, 'acquire', lent.take);
    return {
      owns: [[given, 'pool']],
      uses: lent.list,
      busy: () => waiting(pool._connectionQueue.length),
    };
  },
});

interface PoolEvent {
  readonly address: string;
  readonly connectionId: number;
}

interface MongooseConnection extends With<'close' | 'destroy' | 'useDb' | 'asPromise'> {
  /** On a connection from `useDb()`, which shares its parent's client. */
  readonly _parent?: unknown;
  getClient(): EventEmitter | undefined;
}

const mongoose = store<MongooseConnection>({
  name: 'mongoose',
  phase: 'database',
  has: ['useDb', 'asPromise', 'getClient', 'close'],
  closers: ['close', 'destroy'],
  adopt(connection, context) {
    // The driver's close cuts running operations, and only its pool's events show them.
    const lent = new Map<string, Use>();
    let queued = 0;
    const idOf = ({ address, connectionId }: PoolEvent): string => `${address} ${connectionId}`;
    const client = connection._parent ? undefined : connection.getClient();
    if (client) {
      context.listen(client, 'connectionCheckOutStarted', () => queued++);
      for (const event of ['connectionCheckedOut', 'connectionCheckOutFailed'])
        context.listen(client, event, () => (queued = Math.max(0, queued - 1)));
      context.listen(client, 'connectionCheckedOut', (event: PoolEvent) =>
        lent.set(idOf(event), context.use('a running operation')),
      );
      context.listen(client, 'connectionCheckedIn', (event: PoolEvent) => lent.delete(idOf(event)));
    }
    return {
      uses: () => lent.values(),
      busy: () => waiting(queued),
    };
  },
});

export const databases = [prisma, mikroOrm, sequelize, knex, kysely, drizzle, mysql2, mongoose];
