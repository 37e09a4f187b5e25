import {
  AmqpConnection,
  MessageHandlerErrorBehavior,
  RabbitMQModule,
  RabbitRPC,
} from '@golevelup/nestjs-rabbitmq';
import { Injectable } from '@nestjs/common';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { resource, source, orDeaf } from '../../../test/fixtures/roles.js';

const config = optionsOf('app', 'patterns', 'transport');

const consumer = () =>
  source(async (given) => {
    const work = orDeaf(given);
    const { queue, queueOptions, urls } = config.transport.options;
    @Injectable()
    class Consumer {
      // An error would drop the message, unless the deadline caused it.
      @RabbitRPC({
        queue,
        queueOptions,
        routingKey: queue,
        errorBehavior: MessageHandlerErrorBehavior.NACK,
      })
      async take({ data }) {
        return { response: await work(data.id) };
      }
    }
    return { imports: [RabbitMQModule.forRoot({ uri: urls[0] })], providers: [Consumer] };
  });

async function publisher() {
  const { queue, urls } = config.transport.options;
  return resource({
    imports: [RabbitMQModule.forRoot({ uri: urls[0] })],
    find: (app) => app.get(AmqpConnection, { strict: false }),
    write(amqp, id) {
      const sending = amqp.publish('', queue, { data: { id } });
      // Nothing awaits those of the shutdown.
      return id === 'boot' && sending;
    },
  });
}

void { consumer, publisher }[config.app]();
