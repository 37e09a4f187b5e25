import { BullModule, getQueueToken, Process, Processor } from '@nestjs/bull';
import { optionsOf, REDIS, REDIS_PREFIX } from '../../../test/fixtures/harness.js';
import { resource, source } from '../../../test/fixtures/roles.js';
import { get } from '../../../test/fixtures/stores.js';

const config = optionsOf('settings', 'slots', 'subject');

/** Two slots, so that one is fetching while the other works. */
const worker = (isInline: boolean) => () =>
  source(async (work) => {
    @Processor('work')
    class Jobs {
      @Process({ concurrency: config.slots ?? 2 })
      work(job) {
        return work(job.id);
      }
    }
    const processors = isInline ? [{ concurrency: 2, callback: (job) => work(job.id) }] : [];
    return {
      imports: [
        BullModule.registerQueue({
          name: 'work',
          redis: REDIS,
          prefix: REDIS_PREFIX,
          processors,
          settings: config.settings,
        }),
      ],
      providers: isInline ? [] : [Jobs],
    };
  });

const subjects = {
  Bull: worker(false),
  'Bull, inline': worker(true),
  'Bull queue': () =>
    resource({
      imports: [BullModule.registerQueue({ name: 'rows', redis: REDIS, prefix: REDIS_PREFIX })],
      find: get(getQueueToken('rows')),
      write: (queue, id) => queue.add({}, { jobId: `row:${id}` }),
    }),
};

void subjects[config.subject]();
