import { Injectable } from '@nestjs/common';
import { InjectDataSource, TypeOrmModule } from '@nestjs/typeorm';
import { DrainPriority, Phase } from 'nestjs-drain';
import { boot, DATABASE_URL, gate, never, optionsOf, say } from '../../../test/fixtures/harness.js';

const config = optionsOf(
  'idleRunners',
  'lastWrite',
  'poolSize',
  'rawClient',
  'transaction',
  'waiter',
);

const options = { type: 'postgres', url: DATABASE_URL, poolSize: config.poolSize } as const;
const insert = (source, value: string) => source.query('INSERT INTO rows VALUES ($1)', [value]);

@Injectable()
class Writer {
  constructor(
    @InjectDataSource() private readonly main,
    @InjectDataSource('reports') private readonly reports,
  ) {}

  async onApplicationBootstrap() {
    await this.main.query('CREATE TABLE rows (value text)');
    for (let lock = 1; lock <= (config.idleRunners ?? 0); lock++)
      await this.main.createQueryRunner().query('SELECT pg_advisory_lock($1)', [lock]);
    if (!config.transaction) return;

    const transaction = this.main.transaction(async (manager) => {
      await insert(manager, 'first half');
      // With a pool of one, this waits for the connection that the transaction holds.
      if (config.waiter === 'transaction')
        this.main.transaction((other) => insert(other, 'waiter')).catch(never);
      if (config.waiter === 'query') this.main.query('BEGIN; SELECT 1; COMMIT').catch(never);
      await gate('transaction');
      await insert(manager, 'second half');
    });
    transaction.catch(never);
  }

  async onModuleDestroy() {
    if (!config.rawClient) return;
    const client = await this.main.driver.master.connect();
    void gate('raw client')
      .then(() => insert(client, 'raw'))
      .then(() => client.release());
  }

  @DrainPriority(Phase.Database)
  async lastWrite() {
    if (config.lastWrite)
      await Promise.all([insert(this.main, 'main'), insert(this.reports, 'reports')]);
    say('last drain');
  }
}

void boot({
  imports: [TypeOrmModule.forRoot(options), TypeOrmModule.forRoot({ ...options, name: 'reports' })],
  providers: [Writer],
});
