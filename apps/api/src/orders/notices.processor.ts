import { Processor, WorkerHost } from '@nestjs/bullmq';
import type { Job } from 'bullmq';
import { DataSource } from 'typeorm';
import { EventsGateway } from '../events/events.gateway.js';

@Processor('notices', { concurrency: 5 })
export class NoticesProcessor extends WorkerHost {
  constructor(
    private readonly database: DataSource,
    private readonly events: EventsGateway,
  ) {
    super();
  }

  async process({ data: { orderId } }: Job<{ orderId: number }>): Promise<void> {
    await this.database.query('INSERT INTO notices VALUES ($1)', [orderId]);
    this.events.announce(orderId);
  }
}
