import { once } from 'node:events';
import { SqsConsumerEventHandler, SqsMessageHandler, SqsModule } from '@ssut/nestjs-sqs';
import { Consumer } from 'sqs-consumer';
import { gate, optionsOf, say } from '../../../test/fixtures/harness.js';
import { source } from '../../../test/fixtures/roles.js';
import { sqsOptions } from './sqs-options.fixture.js';

const config = optionsOf('asksFirst', 'consumer', 'subject');

const idOf = ({ Body }) => JSON.parse(Body).id;

const nestjsSqs = (isBatch: boolean) => async (work) => {
  class Orders {
    @SqsMessageHandler('work', isBatch)
    async handle(given) {
      for (const message of [given].flat()) await work(idOf(message));
    }

    @SqsConsumerEventHandler('work', 'error')
    onError() {
      say('consumer error');
    }
  }
  const consumers = [{ name: 'work', ...sqsOptions() }];
  return { imports: [SqsModule.register({ consumers })], providers: [Orders] };
};

const subjects = {
  async 'sqs-consumer'(work) {
    const options = {
      ...sqsOptions(),
      visibilityTimeout: 900,
      heartbeatInterval: 1,
      ...config.consumer,
    };
    class Orders {
      consumer;

      onModuleInit() {
        const handleMessage = (message) => work(idOf(message)).then(() => message);
        const preReceiveMessageCallback = config.asksFirst && (() => gate('permit'));
        this.consumer = Consumer.create({ ...options, handleMessage, preReceiveMessageCallback });
        this.consumer.on('error', () => say('consumer error')).start();
      }

      async onModuleDestroy() {
        const stopped = once(this.consumer, 'stopped');
        this.consumer.stop();
        await stopped;
        say('heard stopped');
      }
    }
    return { providers: [Orders] };
  },
  '@ssut/nestjs-sqs': nestjsSqs(false),
  '@ssut/nestjs-sqs, in batches': nestjsSqs(true),
};

void source(subjects[config.subject]);
