import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Queue, Worker } from 'bullmq';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { bullOptions, resource, source } from '../../../test/fixtures/roles.js';
import { inField } from '../../../test/fixtures/stores.js';

const config = optionsOf('subject');

const subjects = {
  'BullMQ worker': () =>
    source(async (work) => {
      @Processor('work', { concurrency: 2 })
      class Jobs extends WorkerHost {
        process(job) {
          return work(job.name);
        }
      }
      return {
        imports: [BullModule.forRoot(bullOptions), BullModule.registerQueue({ name: 'work' })],
        providers: [Jobs],
      };
    }),

  'BullMQ worker in a map': () =>
    source(async (work) => {
      class Tenants {
        readonly workers = new Map();

        add(name: string) {
          this.workers.set(name, {
            worker: new Worker('work', (job) => work(job.name), { ...bullOptions, concurrency: 2 }),
          });
        }

        // After the boot, so that it is found only at the signal, with its job running.
        onApplicationBootstrap() {
          setTimeout(() => this.add('tenant'), 50);
        }

        async onModuleDestroy() {
          await this.workers.get('tenant')?.worker.close();
        }
      }
      return { providers: [Tenants] };
    }),

  'BullMQ queue'() {
    return resource({
      imports: [BullModule.forRoot(bullOptions), BullModule.registerQueue({ name: 'rows' })],
      find: (app) => app.get(getQueueToken('rows'), { strict: false }),
      write: (queue, id) => queue.add(id, {}),
      close: (queue) => queue.close(),
    });
  },

  'BullMQ queue in a field': () =>
    resource({
      ...inField(() => new Queue('rows', bullOptions)),
      write: (queue, id) => queue.add(id, {}),
      close: (queue) => queue.close(),
    }),
};

void subjects[config.subject]();
