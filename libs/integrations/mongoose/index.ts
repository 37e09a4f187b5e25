import { watchMongoClient, type MongoClient } from '../../kit/src/mongo-client.js';
import { store, type With } from '../../kit/src/store.js';

interface Connection extends With<'close' | 'destroy' | 'useDb' | 'asPromise'> {
  /** On a connection from `useDb()`, which shares its parent's client. */
  readonly _parent?: unknown;
  getClient(): MongoClient | undefined;
}

export const mongoose = store<Connection>({
  name: 'mongoose',
  phase: 'database',
  has: ['useDb', 'asPromise', 'getClient', 'close'],
  closers: ['close', 'destroy'],
  adopt(connection, context) {
    const client = connection._parent ? undefined : connection.getClient();
    const handling = client ? watchMongoClient(client, context) : { uses: () => [] };
    return { ...handling, owns: [[connection, 'client']] };
  },
});
