import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { Injectable } from '@nestjs/common';
import { Worker } from 'bullmq';
import { ResumableJobs } from 'nestjs-drain';
import { boot, gate, optionsOf, REDIS, REDIS_PREFIX, say } from '../../../test/fixtures/harness.js';

const config = optionsOf('forEach', 'handMade', 'holdAt', 'reverse', 'worker');

const options = { connection: REDIS, prefix: REDIS_PREFIX };

async function handle(job, item) {
  if (config.holdAt?.includes(item)) await gate(`item ${item}`);
  if (item === job.data.failAt && job.attemptsMade === 0) throw new Error(`item ${item} broke`);
  if (job.data.meddle)
    await Promise.all([job.updateData({ ...job.data, item }), job.updateProgress('mine')]);
  say(`did ${item}`);
}

async function process(resumable: ResumableJobs, job) {
  const { count, catches } = job.data;
  const items = Array.from({ length: count }, (_, index) => index + 1);
  try {
    if (job.name === 'list') {
      await resumable.forEach(
        job,
        config.reverse ? items.reverse() : items,
        (item) => handle(job, item),
        config.forEach,
      );
    } else {
      await resumable.run<{ page: number }>(job, async ({ cursor = { page: 1 }, checkpoint }) => {
        for (let { page } = cursor; page <= count; page++) {
          await handle(job, page);
          await checkpoint({ page: page + 1 });
        }
      });
    }
  } catch (error) {
    say(`caught ${error.name}`);
    if (catches === 'and wraps') throw new Error('wrapped', { cause: error });
    if (!catches) throw error;
  }
  return 'done';
}

function narrate(worker) {
  for (const event of ['completed', 'failed', 'error']) worker.on(event, () => say(event));
  return worker;
}

@Processor('long', config.worker ?? {})
class LongProcessor extends WorkerHost {
  constructor(private readonly resumable: ResumableJobs) {
    super();
  }

  onApplicationBootstrap() {
    narrate(this.worker);
  }

  process(job) {
    return process(this.resumable, job);
  }
}

@Injectable()
class HandMade {
  /** A private field is out of the module's sight. */
  readonly #worker;

  constructor(resumable: ResumableJobs) {
    this.#worker = narrate(new Worker('long', (job) => process(resumable, job), options));
  }

  onModuleDestroy() {
    return this.#worker.close();
  }
}

void boot({
  imports: [BullModule.forRoot(options), BullModule.registerQueue({ name: 'long' })],
  providers: [config.handMade ? HandMade : LongProcessor],
});
