import { store, type With } from '../../kit/src/store.js';
import { Lent, RunningCalls } from '../../kit/src/store-uses.js';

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

export const sequelize = store<Sequelize>({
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
