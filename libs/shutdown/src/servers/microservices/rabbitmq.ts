// Tested with amqplib 0.10 and 2.4, and amqp-connection-manager 4.1 and 5.0.
import type { AmqpChannel, ManagedChannel, RabbitTransport } from '../../nest/transports.js';
import { isTemporary } from '../../../../kit/src/amqp.js';
import type { MakePolicy } from './transport.js';

/** What is not acknowledged when the channel closes goes back to its queue. */
export const rabbitPolicy: MakePolicy<RabbitTransport> = (transport, { core, awaitReply }) => {
  const { patches } = core;
  let consumers: { channel: AmqpChannel; started: Promise<{ consumerTag: string }> }[] = [];
  let replyChannel: ManagedChannel | null | undefined;
  let isStopped = false;
  const keepsMessages = !isTemporary(transport.options?.queueOptions);

  patches.wrap(transport, 'setupChannel', (setUp) => async (channel, done) => {
    if (transport.channel && transport.channel !== replyChannel) {
      patches.wrap((replyChannel = transport.channel), 'sendToQueue', (send) => (...args) => {
        const sent = send(...args);
        awaitReply(sent);
        return sent;
      });
    }
    // Not through `patches`, which would keep the channel of every lost connection.
    const consume = channel.consume.bind(channel);
    channel.consume = (...args) => {
      // A reconnection, or a first one that was slow, must not start it again.
      if (isStopped) return Promise.resolve({ consumerTag: '' });
      const started = consume(...args);
      consumers = [...consumers.filter((one) => one.channel === channel), { channel, started }];
      return started;
    };
    try {
      await setUp(channel, done);
    } finally {
      Reflect.deleteProperty(channel, 'consume');
    }
  });

  return {
    keepsMessages,
    stop() {
      isStopped = true;
      return Promise.allSettled(
        consumers.map(async ({ channel, started }) => channel.cancel((await started).consumerTag)),
      );
    },
    requeue: () => keepsMessages && !transport.noAck,
  };
};
