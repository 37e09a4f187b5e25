import { store, type With } from '../../kit/src/store.js';
import { Lent, waiting } from '../../kit/src/store-uses.js';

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

export const knex = store<Knex>({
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
