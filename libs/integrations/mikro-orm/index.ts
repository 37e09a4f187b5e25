import type { Context } from '../../kit/src/contract/built-in.js';
import { store, type With } from '../../kit/src/store.js';
import { RunningCalls } from '../../kit/src/store-uses.js';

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

export const mikroOrm = store<MikroOrm>({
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
