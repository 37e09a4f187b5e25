import { ThrottlerStorageRedisService } from '@nest-lab/throttler-storage-redis';
import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { EventEmitterModule } from '@nestjs/event-emitter';
import { ScheduleModule } from '@nestjs/schedule';
import { ThrottlerModule } from '@nestjs/throttler';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Redis } from 'ioredis';
import { AdviceController } from './advice/advice.controller.js';
import { AuditBuffer } from './audit/audit.buffer.js';
import { config } from './config.js';
import { CreateTables } from './create-tables.js';
import { EventsGateway } from './events/events.gateway.js';
import { HealthController } from './health/health.controller.js';
import { NoticesProcessor } from './orders/notices.processor.js';
import { Order } from './orders/order.entity.js';
import { OrdersController } from './orders/orders.controller.js';
import { ReceiptsListener } from './orders/receipts.listener.js';
import { SummariesProcessor } from './orders/summaries.processor.js';

/** All that needs nothing from `ShutdownModule`, so it can also run without it, for comparison. */
@Module({
  imports: [
    TypeOrmModule.forRoot({ type: 'postgres', url: config.databaseUrl, entities: [Order] }),
    TypeOrmModule.forFeature([Order]),
    BullModule.forRoot({
      connection: { url: config.redisUrl },
      prefix: config.redisPrefix,
      defaultJobOptions: { attempts: config.jobAttempts, backoff: 2_000 },
    }),
    BullModule.registerQueue({ name: 'summaries' }, { name: 'notices' }),
    ThrottlerModule.forRootAsync({
      useFactory: () => ({
        throttlers: [{ ttl: 60_000, limit: config.requestsPerMinute }],
        storage: new ThrottlerStorageRedisService(
          new Redis(config.redisUrl, { keyPrefix: `${config.redisPrefix}:` }),
        ),
      }),
    }),
    ScheduleModule.forRoot(),
    EventEmitterModule.forRoot(),
  ],
  controllers: [OrdersController, AdviceController, HealthController],
  providers: [
    CreateTables,
    SummariesProcessor,
    NoticesProcessor,
    ReceiptsListener,
    EventsGateway,
    AuditBuffer,
  ],
})
export class FeaturesModule {}
