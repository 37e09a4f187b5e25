import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import {
  MessageBody,
  SubscribeMessage,
  WebSocketGateway,
  WebSocketServer,
} from '@nestjs/websockets';
import type { Server } from 'socket.io';
import { AuditBuffer } from '../audit/audit.buffer.js';
import { config } from '../config.js';

@WebSocketGateway()
export class EventsGateway {
  private readonly logger = new Logger(EventsGateway.name);

  @WebSocketServer()
  private readonly server!: Server;

  constructor(private readonly audit: AuditBuffer) {}

  /** Reaches the clients of every instance, through Redis. */
  announce(orderId: number): void {
    this.server.emit('summarised', { orderId });
  }

  @SubscribeMessage('quote')
  async quote(@MessageBody() item: unknown): Promise<{ cents: number }> {
    this.logger.debug('Asking for a quote');
    await sleep(config.latencyMs.payment);
    this.audit.record(`${String(item)} quoted`);
    return { cents: String(item).length * 100 };
  }
}
