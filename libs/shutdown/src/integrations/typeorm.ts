import { within } from '../engine/clock.js';
import { Overrun, Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { clock, nextTurn } from '../support/clock.js';
import { WorkSet } from '../engine/ledger.js';
import type { Host, Integration } from '../contract/integration.js';

interface QueryRunner {
  readonly isTransactionActive: boolean;
  readonly isReleased: boolean;
  query(...args: unknown[]): Promise<unknown>;
  release(): Promise<void>;
  /** Private, on PostgreSQL: given an error, it closes the connection instead of pooling it. */
  releasePostgresConnection?(error: Error): Promise<void>;
}

interface DataSource {
  readonly isInitialized: boolean;
  createQueryRunner(mode?: string): QueryRunner;
  destroy(): Promise<void>;
}

interface Busy {
  readonly name: string;
  readonly runner: QueryRunner;
}

const BUSY_CAP_MS = 2_000;
const DESTROY_CAP_MS = 2_000;

/** TypeORM: every data source closes last, after a bounded wait for transactions and queries. */
export function typeorm(host: Host): Integration {
  const sources: DataSource[] = [];

  function adopt(source: DataSource, name: string): void {
    const busy = new WorkSet<Busy>();
    const watched = new WeakSet<QueryRunner>();
    const destroy = source.destroy.bind(source);
    let closed: Error | undefined;

    // A runner that is held but idle, as for an advisory lock, is not busy.
    function watch(runner: QueryRunner): void {
      const query = runner.query.bind(runner);
      const release = runner.release.bind(runner);
      let queries = 0;
      const work = {
        runner,
        get name() {
          return runner.isTransactionActive ? 'an open transaction' : 'a running query';
        },
      };
      const check = (): void => {
        if (runner.isReleased || (queries === 0 && !runner.isTransactionActive)) busy.delete(work);
      };
      runner.query = async (...args) => {
        if (closed) throw closed;
        queries++;
        busy.add(work);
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

    host.patches.wrap(source, 'createQueryRunner', (create) => (mode) => {
      const runner = create(mode);
      // SQLite hands out the same runner every time.
      if (!watched.has(runner)) watch(runner);
      watched.add(runner);
      return runner;
    });

    host.add({
      name,
      priority: Phase.Database,
      turn: Turn.Last,
      timeoutMs: BUSY_CAP_MS + DESTROY_CAP_MS,
      pending: () => (busy.size > 0 ? busy.names() : ['the connection pool to end']),
      run: async ({ budgetMs }) => {
        if (!source.isInitialized) return;
        if (await within(clock, budgetMs / 2, busy.idle())) return destroy();

        // destroy() would pool these connections, and their next user could commit half of a
        // transaction. Closing them makes the server roll back.
        const abandoned = busy.names();
        const error = (closed = new Error('The data source was closed by the shutdown'));
        for (const { runner } of busy.values()) {
          if (runner.isTransactionActive) void runner.releasePostgresConnection?.(error);
        }
        await destroy();
        throw new Overrun(abandoned);
      },
    });
  }

  return {
    discover(providers) {
      for (const { instance, wrapper, requestScoped } of providers.named('DataSource')) {
        if (requestScoped || !('createQueryRunner' in instance)) continue;
        const token = String(wrapper.name).replace(/(DataSource|Connection)$/, '');
        sources.push(instance as DataSource);
        adopt(instance as DataSource, `TypeORM data source ${token || 'default'}`);
      }
    },

    // TypeOrmModule's hook, or one of the app's, would close it before its time.
    stop() {
      for (const source of sources) host.patches.set(source, 'destroy', () => Promise.resolve());
    },
  };
}
