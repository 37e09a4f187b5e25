import type { EventEmitter } from 'node:events';
import type { Use } from '../../kit/src/contract/built-in.js';
import { store, type With } from '../../kit/src/store.js';
import { waiting } from '../../kit/src/store-uses.js';

interface PoolEvent {
  readonly address: string;
  readonly connectionId: number;
}

interface MongooseConnection extends With<'close' | 'destroy' | 'useDb' | 'asPromise'> {
  /** On a connection from `useDb()`, which shares its parent's client. */
  readonly _parent?: unknown;
  getClient(): EventEmitter | undefined;
}

export const mongoose = store<MongooseConnection>({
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
