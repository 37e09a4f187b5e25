import { setTimeout as sleep } from 'node:timers/promises';
import { Processor, WorkerHost } from '@nestjs/bullmq';
import { Logger } from '@nestjs/common';
import type { Job } from 'bullmq';
import { ResumableJobs } from 'nestjs-drain';
import { DataSource } from 'typeorm';
import { config } from '../config.js';

/** Too long to wait for: on a shutdown it stops after its current item, and goes on elsewhere. */
@Processor('mirrors')
export class MirrorsProcessor extends WorkerHost {
  private readonly logger = new Logger(MirrorsProcessor.name);

  constructor(
    private readonly resumable: ResumableJobs,
    private readonly database: DataSource,
  ) {
    super();
  }

  async process(job: Job<{ repositories: string[] }>): Promise<void> {
    await this.resumable.forEach(job, job.data.repositories, async (repository) => {
      this.logger.debug(`Mirroring ${repository}`);
      await sleep(config.latencyMs.mirror);
      await this.database.query('INSERT INTO mirrors VALUES ($1)', [repository]);
    });
    this.logger.log(`Mirrored all of job ${job.id}`);
  }
}
