import type { EventEmitter } from 'node:events';
import { warnMissing } from '../../kit/src/log.js';
import { store, type With } from '../../kit/src/store.js';
import { Lent, waiting } from '../../kit/src/store-uses.js';

/** The pool with callbacks. Its lists are private. */
interface MysqlPool extends EventEmitter {
  readonly _allConnections: { toArray(): object[] };
  readonly _freeConnections: { toArray(): object[] };
  readonly _connectionQueue: { length: number };
}

/** Or the one with promises, which has the former as its `pool`. */
export const mysql2 = store<
  With<'getConnection' | 'releaseConnection' | 'execute' | 'end'> & { pool?: MysqlPool }
>({
  name: 'mysql2',
  phase: 'database',
  has: ['getConnection', 'releaseConnection', 'execute', 'end'],
  closers: ['end'],
  fits(given) {
    const isSupported = '_allConnections' in (given.pool ?? given);
    if (!isSupported) warnMissing('mysql2: Pool._allConnections');
    return isSupported;
  },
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
