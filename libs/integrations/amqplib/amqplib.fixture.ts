// A consumer and a publisher as apps usually write them. A hook closes the channel, and then the connection.
import { connect as connectManager } from 'amqp-connection-manager';
import amqp from 'amqplib';
import { optionsOf, say } from '../../../test/fixtures/harness.js';
import { orDeaf, resource, source } from '../../../test/fixtures/roles.js';
import { get } from '../../../test/fixtures/stores.js';

const config = optionsOf('app', 'dropsPromise', 'isManaged', 'patterns', 'transport');
const { queue, queueOptions, urls } = config.transport.options;

class Broker {
  connection;
  channel;

  async connect() {
    this.connection = config.isManaged
      ? connectManager(urls)
      : await amqp.connect(urls[0], { noDelay: true });
    this.channel =
      await this.connection[config.isManaged ? 'createChannel' : 'createConfirmChannel']();
    for (const one of [this.connection, this.channel]) one.on('error', () => undefined);
    await this.channel.waitForConnect?.();
    await this.channel.assertQueue(queue, queueOptions);
  }

  async onModuleDestroy() {
    await this.channel.close();
    await this.connection.close();
    say('asked to close');
  }
}

const consumer = () =>
  source(async (given) => {
    const work = orDeaf(given);
    class Consumer extends Broker {
      async onModuleInit() {
        await this.connect();
        const { channel } = this;
        async function handle(message) {
          const { replyTo, correlationId } = message.properties;
          try {
            const response = await work(JSON.parse(message.content).data.id);
            await channel.sendToQueue(replyTo, Buffer.from(JSON.stringify({ response })), {
              correlationId,
            });
            channel.ack(message);
          } catch {
            channel.nack(message);
          }
        }
        await channel.consume(
          queue,
          config.dropsPromise ? (message) => void handle(message) : handle,
        );
      }
    }
    return { providers: [Consumer] };
  });

function publisher() {
  class Publisher extends Broker {
    onModuleInit = () => this.connect();
  }
  return resource({
    providers: [Publisher],
    find: (app) => get(Publisher)(app).channel,
    async write(channel, id) {
      await channel.sendToQueue(queue, Buffer.from(JSON.stringify({ data: { id } })));
      await channel.waitForConfirms?.();
    },
  });
}

void { consumer, publisher }[config.app]();
