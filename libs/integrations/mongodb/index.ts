import { watchMongoClient, type MongoClient } from '../../kit/src/mongo-client.js';
import { store, type With } from '../../kit/src/store.js';

export const mongodb = store<MongoClient & With<'db' | 'startSession' | 'withSession' | 'close'>>({
  name: 'mongodb',
  phase: 'database',
  has: ['withSession', 'startSession', 'db', 'close'],
  closers: ['close'],
  // A connection of Mongoose has these members too.
  fits: (client) => !('useDb' in client),
  adopt: watchMongoClient,
});
