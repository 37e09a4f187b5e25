import { store, type With } from '../../kit/src/store.js';
import { RunningCalls } from '../../kit/src/store-uses.js';

export const kysely = store<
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
