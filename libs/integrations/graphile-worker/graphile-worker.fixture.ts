import { createRequire } from 'node:module';
import pg from 'pg';
import { DATABASE_URL, optionsOf, say } from '../../../test/fixtures/harness.js';
import { source } from '../../../test/fixtures/roles.js';

const config = optionsOf('bundle', 'hasOwnPool', 'hook', 'noHandleSignals');

async function inPrivateField(work) {
  const { run } = await import('graphile-worker');
  class Jobs {
    readonly pool = config.hasOwnPool && new pg.Pool({ connectionString: DATABASE_URL });
    // Where no search can find it.
    #runner;

    async onModuleInit() {
      this.#runner = await run({
        ...(this.pool ? { pgPool: this.pool } : { connectionString: DATABASE_URL }),
        concurrency: 2,
        noHandleSignals: config.noHandleSignals,
        taskList: { work: ({ id }) => work(id) },
      });
      this.#runner.events.on('cron:started', () => say('cron started'));
    }

    onModuleDestroy() {
      return this.pool && this.pool.end();
    }

    async onApplicationShutdown() {
      if (config.hook === 'awaits the end') await this.#runner.promise;
      if (config.hook !== 'stops') return;
      await this.#runner.addJob('audit', {}, { jobKey: 'from the hook' });
      await this.#runner.stop();
    }
  }
  return { providers: [Jobs] };
}

async function bundled() {
  const { run } = createRequire(config.bundle)(config.bundle);
  const useFactory = () =>
    run({ connectionString: DATABASE_URL, noHandleSignals: true, taskList: { work() {} } });
  return { providers: [{ provide: 'runner', useFactory }] };
}

void source(config.bundle ? bundled : inPrivateField);
