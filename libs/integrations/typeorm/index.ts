import type * as TypeOrm from 'typeorm';
import type { Context, Integration } from '../../kit/src/contract/built-in.js';
import { nextTurn } from '../../kit/src/system-clock.js';
import { warnMissing } from '../../kit/src/log.js';
import { unrefIdlePool, watchPool, type Pool } from '../../kit/src/pg-pool.js';

interface QueryRunner extends Pick<
  TypeOrm.QueryRunner,
  'isTransactionActive' | 'isReleased' | 'release'
> {
  query(...args: unknown[]): Promise<unknown>;
  /** Private. It is missing while the runner waits for the pool. */
  readonly databaseConnection?: object;
  /** Private, on PostgreSQL and CockroachDB: given an error, they close the connection instead of pooling it. */
  releasePostgresConnection?(error: Error): Promise<void>;
  releaseConnection?(error: Error): Promise<void>;
}

interface DataSource extends Pick<
  TypeOrm.DataSource,
  'isInitialized' | 'options' | 'getRepository' | 'runMigrations' | 'destroy'
> {
  /** These members are those of PostgreSQL's. */
  readonly driver: { master?: Pool; connectedQueryRunners?: QueryRunner[] };
  createQueryRunner(mode?: string): QueryRunner;
}

function adopt(context: Context, source: DataSource, name: string): void {
  const busy = new Set<QueryRunner>();
  const watched = new WeakSet<QueryRunner>();
  let closed: Error | undefined;

  function watch(runner: QueryRunner): void {
    const query = runner.query.bind(runner);
    const release = runner.release.bind(runner);
    let queries = 0;
    const check = (): void => {
      if (runner.isReleased || (queries === 0 && !runner.isTransactionActive)) busy.delete(runner);
    };
    runner.query = async (...args) => {
      if (closed) throw closed;
      queries++;
      busy.add(runner);
      try {
        return await query(...args);
      } finally {
        queries--;
        // TypeORM marks a transaction as over only after its COMMIT has returned.
        if (runner.isTransactionActive) void nextTurn().then(check);
        else check();
      }
    };
    runner.release = () => release().finally(check);
  }

  if (source.options.type === 'postgres' && source.isInitialized) {
    const runner = source.createQueryRunner();
    if (!runner.releasePostgresConnection)
      warnMissing('PostgresQueryRunner.releasePostgresConnection');
    void runner.release();
  }
  context.wrap(source, 'createQueryRunner', (create) => (mode) => {
    const runner = create(mode);
    // SQLite hands out the same runner every time.
    if (!watched.has(runner)) watch(runner);
    watched.add(runner);
    return runner;
  });

  // The app may take a client from the pool itself.
  const { master, connectedQueryRunners: runners = [] } = source.driver;
  const isRunners = (client: object): boolean =>
    runners.some(({ databaseConnection }) => databaseConnection === client);
  const raw = master?._clients && watchPool(master, context, isRunners);

  context.resource({
    name,
    phase: 'database',
    closedByApp: true,
    replaces: [[source, 'destroy']],
    // A runner that is held but idle, as for an advisory lock, is no use.
    uses: () => raw?.uses() ?? [],
    busy: () => [
      ...[...busy].map((runner) =>
        runner.isTransactionActive ? 'an open transaction' : 'a running query',
      ),
      ...(raw?.transactions() ?? []),
    ],
    unrefIdle: () => raw && unrefIdlePool(master),
    // destroy() would pool these connections, and their next user could commit half of a
    // transaction. Closing them makes the server roll back.
    cut() {
      closed = new Error('The data source was closed by the shutdown');
      for (const runner of [...busy]) {
        // destroy() would spin for good on a runner that got its connection after its release.
        if (!runner.isTransactionActive || !runner.databaseConnection) continue;
        void (runner.releasePostgresConnection?.(closed) ?? runner.releaseConnection?.(closed));
      }
    },
  });
}

/** TypeORM: every data source closes last, after its transactions and queries. */
export const typeorm: Integration = {
  name: 'typeorm',
  setup(context) {
    context.each<DataSource>(
      { has: ['createQueryRunner', 'runMigrations', 'getRepository', 'destroy'] },
      (source, label) =>
        adopt(
          context,
          source,
          `TypeORM data source ${label.replace(/_?(DataSource|Connection)\d*$/, '') || 'default'}`,
        ),
    );
  },
};
