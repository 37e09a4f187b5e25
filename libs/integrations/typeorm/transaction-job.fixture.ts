import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { InjectDataSource, TypeOrmModule } from '@nestjs/typeorm';
import { boot, DATABASE_URL, gate, REDIS, REDIS_PREFIX } from '../../../test/fixtures/harness.js';

@Processor('transfers')
class Transfers extends WorkerHost {
  constructor(@InjectDataSource() private readonly database) {
    super();
  }

  process() {
    return this.database.transaction(async (manager) => {
      await manager.query("INSERT INTO rows VALUES ('debit')");
      await gate('transaction');
      await manager.query("INSERT INTO rows VALUES ('credit')");
    });
  }
}

void boot({
  imports: [
    TypeOrmModule.forRoot({ type: 'postgres', url: DATABASE_URL }),
    BullModule.forRoot({ connection: REDIS, prefix: REDIS_PREFIX }),
    BullModule.registerQueue({ name: 'transfers' }),
  ],
  providers: [Transfers],
});
