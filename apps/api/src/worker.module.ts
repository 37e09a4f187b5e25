import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { ShutdownModule } from 'nestjs-drain';
import { config } from './config.js';
import { CreateTables } from './create-tables.js';
import { MirrorsProcessor } from './mirrors/mirrors.processor.js';

/** Runs the mirror jobs with no HTTP server, so that they can be scaled apart from the API. */
@Module({
  imports: [
    ShutdownModule.forRoot({ probes: { port: config.probesPort, host: config.host } }),
    TypeOrmModule.forRoot({ type: 'postgres', url: config.databaseUrl }),
    BullModule.forRoot({ connection: { url: config.redisUrl }, prefix: config.redisPrefix }),
    BullModule.registerQueue({ name: 'mirrors' }),
  ],
  providers: [CreateTables, MirrorsProcessor],
})
export class WorkerModule {}
