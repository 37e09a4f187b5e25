// Workers in every form. A job waits at the gate of its name, and then does what its data says.
import { dirname, join } from 'node:path';
import {
  BullModule,
  InjectFlowProducer,
  InjectQueue,
  OnQueueEvent,
  OnWorkerEvent,
  Processor,
  QueueEventsHost,
  QueueEventsListener,
  WorkerHost,
} from '@nestjs/bullmq';
import * as nestBullmq from '@nestjs/bullmq';
import { Scope } from '@nestjs/common';
import { UnrecoverableError, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { DrainPriority, Phase, ShutdownService } from 'nestjs-drain';
import {
  boot,
  gate,
  optionsOf,
  REDIS,
  REDIS_PREFIX,
  REDIS_URL,
  say,
} from '../../../test/fixtures/harness.js';

const config = optionsOf(
  'cappedMs',
  'closesItself',
  'enqueueInHook',
  'manual',
  'noJobSignal',
  'noQueueEvents',
  'provided',
  'sharedConnection',
  'slowFactory',
  'slowInit',
  'worker',
);

const shared = config.sharedConnection && new Redis(REDIS_URL, { maxRetriesPerRequest: null });
const options = { connection: shared || REDIS, prefix: REDIS_PREFIX };

class HalfCharged extends UnrecoverableError {}
const ERRORS = { unrecoverable: UnrecoverableError, subclass: HalfCharged };

async function work(job, _token, signal) {
  const { onAbort } = job.data;
  try {
    await gate(job.name, onAbort && signal);
  } catch (error) {
    say(`aborted ${job.name}`);
    throw ERRORS[onAbort] ? new ERRORS[onAbort]('for good') : error;
  }
  return 'done';
}

@Processor('work', config.worker ?? {})
class WorkProcessor extends WorkerHost {
  constructor(
    @InjectQueue('follow-up') private readonly followUps,
    @InjectFlowProducer('flows') private readonly flows,
    private readonly shutdown: ShutdownService,
  ) {
    super();
  }

  async process(job, token, signal) {
    // Jobs have a signal of their own only from BullMQ 5.64 on.
    const { deadlineSignal } = this.shutdown;
    await work(
      job,
      token,
      job.data.onAbort === 'deadline' || config.noJobSignal ? deadlineSignal : signal,
    );
    if (job.data.rateLimited) {
      await this.worker.rateLimit(600_000);
      throw Worker.RateLimitError();
    }
    await this.followUps.add('from job', {});
    await this.flows.add({ name: 'from flow', queueName: 'follow-up' });
    return 'done';
  }

  async onModuleDestroy() {
    if (!config.closesItself) return;
    await this.worker.pause();
    await this.worker.close();
  }

  @OnWorkerEvent('completed')
  async onCompleted(job) {
    if (!job.data.slowEvent) return;
    await gate('event');
    await job.log('seen');
    say('event handled');
  }
}

@Processor({ name: 'scoped', scope: Scope.REQUEST })
class ScopedProcessor extends WorkerHost {
  process(job, token, signal) {
    return work(job, token, signal);
  }
}

@Processor('capped')
@DrainPriority(Phase.Http + 10, { name: 'capped worker', timeoutMs: config.cappedMs })
class CappedProcessor extends WorkerHost {
  process(job, token, signal) {
    return work(job, token, signal);
  }

  onModuleDestroy() {
    say('capped destroy');
  }
}

@QueueEventsListener('work', { lastEventId: '0' })
class Listener extends QueueEventsHost {
  @OnQueueEvent('completed')
  onCompleted() {
    say('heard completed');
  }
}

class Hooks {
  constructor(@InjectQueue('follow-up') private readonly followUps) {}

  onApplicationBootstrap() {
    return config.slowInit && gate('init');
  }

  onModuleDestroy() {
    say('destroy');
  }

  async onApplicationShutdown() {
    if (config.enqueueInHook) await this.followUps.add('from hook', {});
    if (shared) await shared.quit();
  }
}

async function main() {
  const app = await boot({
    imports: [
      BullModule.forRoot({ ...options, extraOptions: { manualRegistration: config.manual } }),
      BullModule.registerQueue(
        ...['work', 'follow-up', 'scoped', 'capped'].map((name) => ({ name })),
        { name: 'inline', processors: [work] },
        { name: 'sandboxed', processors: [join(dirname(process.argv[1]), 'sandboxed.js')] },
      ),
      BullModule.registerFlowProducer({ name: 'flows' }),
    ],
    providers: [
      WorkProcessor,
      ScopedProcessor,
      CappedProcessor,
      ...(config.noQueueEvents ? [] : [Listener]),
      Hooks,
      { provide: 'slow', useFactory: () => config.slowFactory && gate('factory') },
      ...(config.provided
        ? [{ provide: 'worker', useFactory: () => new Worker('provided', work, options) }]
        : []),
    ],
  });
  if (config.manual === true) app.get(nestBullmq.BullRegistrar).register();
}
void main();
