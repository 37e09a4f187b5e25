import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { MirrorsController } from './mirrors.controller.js';
import { MirrorsProcessor } from './mirrors.processor.js';

@Module({
  imports: [BullModule.registerQueue({ name: 'mirrors' })],
  controllers: [MirrorsController],
  providers: [MirrorsProcessor],
})
export class MirrorsModule {}
