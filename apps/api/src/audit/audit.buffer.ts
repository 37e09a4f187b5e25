import { Injectable } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { DrainPriority, Phase } from 'nestjs-drain';
import { DataSource } from 'typeorm';

/** Writes in batches. Its last flush comes after all requests, jobs and socket handlers, and before the database closes. */
@Injectable()
@DrainPriority(Phase.Sockets + 10, { timeoutMs: 5_000 })
export class AuditBuffer {
  private readonly entries: string[] = [];

  constructor(private readonly database: DataSource) {}

  record(entry: string): void {
    this.entries.push(entry);
  }

  @Interval(5_000)
  async flush(): Promise<void> {
    const batch = this.entries.splice(0);
    if (batch.length === 0) return;
    try {
      await this.database.query('INSERT INTO audit SELECT unnest($1::text[])', [batch]);
    } catch (error) {
      this.entries.unshift(...batch);
      throw error;
    }
  }

  async onModuleDestroy(): Promise<void> {
    await this.flush();
  }
}
