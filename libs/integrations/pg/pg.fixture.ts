import { DrainPriority, Phase } from 'nestjs-drain';
import pg from 'pg';
import { boot, DATABASE_URL, gate, optionsOf, say } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { inField, INSERT } from '../../../test/fixtures/stores.js';

const config = optionsOf('closes', 'holds', 'olderPg', 'ownDrain', 'subject', 'tunnel');

const use = { write: (client, id) => client.query(INSERT, [id]), close: (client) => client.end() };
const ignore = () => undefined;

const subjects = {
  pg: () =>
    resource({
      ...use,
      ...inField(() => new pg.Pool({ connectionString: DATABASE_URL, max: 2 }).on('error', ignore)),
    }),

  'pg client': () =>
    resource({
      ...use,
      ...inField(async () => {
        const client = new pg.Client(DATABASE_URL).on('error', ignore);
        await client.connect();
        return client;
      }),
    }),

  async 'held pool'() {
    if (config.olderPg) delete pg.Client.prototype.getTransactionStatus;
    class Database {
      readonly pool = new pg.Pool({ connectionString: DATABASE_URL });
      async onModuleInit() {
        if (config.holds) await (await this.pool.connect()).query(config.holds);
        await this.pool.query('SELECT 1');
      }

      async onModuleDestroy() {
        if (!config.closes) return;
        void this.pool.query("INSERT INTO rows SELECT 'last' FROM pg_sleep(0.2)");
        await this.pool.end();
        if (config.tunnel) await gate('tunnel');
      }

      @DrainPriority(Phase.Cluster)
      async own() {
        if (config.ownDrain) await this.pool.end();
        say(`ended ${this.pool.ended}`);
      }
    }
    const app = await boot({ providers: [Database] });
    await gate('shared', undefined, { ref: false });
    say(`still open ${(await app.get(Database).pool.query('SELECT 1')).rowCount === 1}`);
  },
};

void subjects[config.subject]();
