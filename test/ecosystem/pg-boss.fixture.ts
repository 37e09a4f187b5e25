// The guide's integration, which the spec has compiled to `config.integration`, on real pg-boss.
import { createRequire } from 'node:module';
import PgBoss from 'pg-boss';
import { DATABASE_URL, optionsOf } from '../fixtures/harness.js';
import { source } from '../fixtures/roles.js';

const config = optionsOf('inField', 'integration');

void source(async (work) => {
  class Mail {
    constructor(private boss?: PgBoss) {}

    async onModuleInit() {
      this.boss ??= await new PgBoss(DATABASE_URL).start();
      const options = { pollingIntervalSeconds: 0.5 };
      const take = ([job]) => work(job.data.id);
      return this.boss.work('mail', options, take);
    }

    onModuleDestroy() {
      return this.boss.stop();
    }

    onApplicationShutdown() {
      return this.boss.send('audit', {});
    }
  }
  const integrations = config.integration && [createRequire(__filename)(config.integration).pgBoss];
  return {
    options: { integrations },
    providers: config.inField
      ? [{ provide: Mail, useFactory: () => new Mail() }]
      : [
          { provide: PgBoss, useFactory: () => new PgBoss(DATABASE_URL).start() },
          { provide: Mail, inject: [PgBoss], useFactory: (boss) => new Mail(boss) },
        ],
  };
});
