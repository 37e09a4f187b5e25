import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { DrainPriority, Phase } from 'nestjs-drain';
import { DataSource, type QueryRunner } from 'typeorm';
import { config } from '../config.js';

const LEASE = 2;
const ROUND_EVERY_MS = 10_000;

/** One instance at a time adds up the orders. Its lease is a PostgreSQL advisory lock. */
@Injectable()
export class LeaderService {
  private readonly logger = new Logger(LeaderService.name);
  /** The lock lasts as long as this connection. */
  private lease?: QueryRunner;
  private isWorking = false;
  private nextRoundAt = 0;

  constructor(private readonly database: DataSource) {}

  /** A shutdown starts no further tick, and waits for a running one. */
  @Interval(250)
  async tick(): Promise<void> {
    if (this.isWorking || Date.now() < this.nextRoundAt) return;
    this.isWorking = true;
    try {
      // TypeORM releases a runner whose connection broke, and the lock went with it.
      if (this.lease?.isReleased !== false) this.lease = await this.tryToLead();
      if (this.lease) await this.addUpOrders(this.lease);
    } finally {
      this.isWorking = false;
    }
  }

  @DrainPriority(Phase.Cluster, { name: 'leadership lease' })
  async resign(): Promise<void> {
    // Work that overran is still going on, so the lock must last until the database closes.
    if (!this.lease || this.isWorking) return;
    await this.lease.query('SELECT pg_advisory_unlock($1)', [LEASE]);
    await this.lease.release();
    this.logger.log('Gave up the lead');
  }

  private async tryToLead(): Promise<QueryRunner | undefined> {
    const runner = this.database.createQueryRunner();
    let won = false;
    try {
      const sql = 'SELECT pg_try_advisory_lock($1) AS won';
      [{ won }] = (await runner.query(sql, [LEASE])) as [{ won: boolean }];
    } finally {
      if (!won) await runner.release();
    }
    if (won) this.logger.log('Took the lead');
    return won ? runner : undefined;
  }

  private async addUpOrders(lease: QueryRunner): Promise<void> {
    const started = new Date();
    await sleep(config.latencyMs.totals);
    await lease.query('INSERT INTO totals SELECT $1, count(*), $2, $3 FROM orders', [
      process.pid,
      started,
      new Date(),
    ]);
    this.nextRoundAt = Date.now() + ROUND_EVERY_MS;
  }
}
