import { setTimeout as sleep } from 'node:timers/promises';
import { InjectQueue } from '@nestjs/bullmq';
import { BadRequestException, Body, Controller, Logger, Post, UseGuards } from '@nestjs/common';
import { EventEmitter2 } from '@nestjs/event-emitter';
import { ThrottlerGuard } from '@nestjs/throttler';
import { InjectRepository } from '@nestjs/typeorm';
import { Queue } from 'bullmq';
import { Repository } from 'typeorm';
import { AuditBuffer } from '../audit/audit.buffer.js';
import { config } from '../config.js';
import { Order } from './order.entity.js';

@Controller('orders')
@UseGuards(ThrottlerGuard)
export class OrdersController {
  private readonly logger = new Logger(OrdersController.name);

  constructor(
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    @InjectQueue('summaries') private readonly summaries: Queue,
    private readonly audit: AuditBuffer,
    private readonly events: EventEmitter2,
  ) {}

  @Post()
  async create(@Body('item') item: unknown): Promise<{ id: number }> {
    if (typeof item !== 'string') throw new BadRequestException('item must be a string');
    this.logger.debug('Taking a payment');
    await sleep(config.latencyMs.payment);

    const { id } = await this.orders.save({ item });
    await this.summaries.add('summarise', { orderId: id });
    this.audit.record(`order ${id} placed`);
    this.events.emit('order.placed', id);
    return { id };
  }
}
