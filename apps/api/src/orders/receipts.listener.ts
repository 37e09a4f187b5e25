import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { OnEvent } from '@nestjs/event-emitter';
import { DataSource } from 'typeorm';
import { config } from '../config.js';

/** It runs on after its request has been answered. A shutdown waits for it all the same. */
@Injectable()
export class ReceiptsListener {
  constructor(private readonly database: DataSource) {}

  @OnEvent('order.placed')
  async send(orderId: number): Promise<void> {
    await sleep(config.latencyMs.mail);
    await this.database.query('INSERT INTO receipts VALUES ($1)', [orderId]);
  }
}
