import { setTimeout as sleep } from 'node:timers/promises';
import { InjectQueue, Processor, WorkerHost } from '@nestjs/bullmq';
import { Logger } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import * as Sentry from '@sentry/nestjs';
import { Queue, type Job } from 'bullmq';
import { Repository } from 'typeorm';
import { AuditBuffer } from '../audit/audit.buffer.js';
import { config } from '../config.js';
import { Order } from './order.entity.js';

/** A plain job: a shutdown waits for it, and it can still query and enqueue. */
@Processor('summaries', { concurrency: 20 })
export class SummariesProcessor extends WorkerHost {
  private readonly logger = new Logger(SummariesProcessor.name);

  constructor(
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    @InjectQueue('notices') private readonly notices: Queue,
    private readonly audit: AuditBuffer,
  ) {
    super();
  }

  /** `signal` aborts only when the shutdown is about to run out of time. */
  async process(
    job: Job<{ orderId: number }>,
    _token?: string,
    signal?: AbortSignal,
  ): Promise<void> {
    const { orderId } = job.data;
    const { item } = await this.orders.findOneByOrFail({ id: orderId });
    this.logger.debug(`Summarising order ${orderId}`);
    const summary = await askModel(item, signal);
    if (!summary) Sentry.captureException(new Error(`Order ${orderId} got an empty summary`));

    await this.orders.update(orderId, { summary });
    await this.notices.add('notify', { orderId });
    this.audit.record(`order ${orderId} summarised`);
  }
}

/** Stands in for a slow call to a language model. */
function askModel(item: string, signal?: AbortSignal): Promise<string> {
  return sleep(config.latencyMs.model, item.trim() && `One ${item.trim()}`, { signal });
}
