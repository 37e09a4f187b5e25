import type { EventEmitter } from 'node:events';
import { types } from 'node:util';
import type { Integration } from '../../contract/built-in.js';
import { nextTurn } from '../../support/clock.js';
import { store } from './store.js';

type Async = (...args: unknown[]) => Promise<unknown>;
/** An object with these methods. */
type With<Method extends string> = Record<Method, Async>;

const prisma = store<
  With<'$disconnect' | '$connect' | '$transaction'> & { $queryRawUnsafe?: Async }
>({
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
    return { flush: () => client.$queryRawUnsafe?.('SELECT 1'), close: () => client.$disconnect() };
  },
});

const mikroOrm = store<With<'close' | 'isConnected' | 'getMetadata' | 'em'>>({
  name: 'mikro-orm',
  phase: 'database',
  has: ['em', 'isConnected', 'getMetadata', 'close'],
  closers: ['close'],
  adopt: (orm) => ({ flush: () => orm.isConnected(), close: () => orm.close() }),
});

const sequelize = store<With<'close' | 'authenticate' | 'getQueryInterface'>>({
  name: 'sequelize',
  phase: 'database',
  has: ['getQueryInterface', 'authenticate', 'close'],
  closers: ['close'],
  adopt: (database) => ({
    entry: [database, 'query'],
    flush: () => database.authenticate({ logging: false }),
    close: () => database.close(),
  }),
});

const knex = store<
  With<'destroy' | 'raw' | 'queryBuilder' | 'batchInsert'> & {
    isTransaction?: boolean;
    client: object;
  }
>({
  name: 'knex',
  phase: 'database',
  has: ['queryBuilder', 'batchInsert', 'raw', 'destroy'],
  closers: ['destroy'],
  fits: ({ isTransaction }) => !isTransaction,
  adopt: (database) => ({
    entry: [database.client, 'acquireConnection'],
    flush: () => database.raw('select 1'),
    close: () => database.destroy(),
  }),
});

const kysely = store<
  With<'destroy' | 'selectFrom'> & {
    isTransaction: boolean;
    connection(): With<'execute'>;
    getExecutor?(): object;
  }
>({
  name: 'kysely',
  phase: 'database',
  has: ['selectFrom', 'connection', 'destroy'],
  closers: ['destroy'],
  fits: ({ isTransaction }) => !isTransaction,
  adopt: (database) => ({
    entry: [database.getExecutor?.(), 'provideConnection'],
    flush: () => database.connection().execute(() => Promise.resolve()),
    close: () => database.destroy(),
  }),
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

/** The pool with callbacks, or the one with promises, which has the former as its `pool`. */
const mysql2 = store<
  With<'getConnection' | 'releaseConnection' | 'execute' | 'end'> & { pool?: object }
>({
  name: 'mysql2',
  phase: 'database',
  has: ['getConnection', 'releaseConnection', 'execute', 'end'],
  closers: ['end'],
  adopt(pool) {
    const call = (method: 'execute' | 'end', ...args: unknown[]): Promise<unknown> =>
      pool.pool
        ? pool[method](...args)
        : new Promise(
            (resolve, reject) =>
              void pool[method](...args, (error?: Error) =>
                error ? reject(error) : resolve(null),
              ),
          );
    return {
      owns: [[pool, 'pool']],
      entry: [pool.pool ?? pool, 'getConnection'],
      flush: () => call('execute', 'SELECT 1'),
      close: () => call('end'),
    };
  },
});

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
    let running = 0;
    let onIdle: (() => void) | undefined;
    const end = (): unknown => (running = Math.max(0, running - 1)) === 0 && onIdle?.();
    const client = connection._parent ? undefined : connection.getClient();
    if (client) {
      context.listen(client, 'connectionCheckOutStarted', () => running++);
      for (const event of ['connectionCheckedIn', 'connectionCheckOutFailed'])
        context.listen(client, event, end);
    }
    return {
      async flush() {
        await nextTurn();
        if (running > 0) await new Promise<void>((resolve) => (onIdle = resolve));
      },
      close: () => connection.close(),
    };
  },
});

export const databases = [prisma, mikroOrm, sequelize, knex, kysely, drizzle, mysql2, mongoose];
