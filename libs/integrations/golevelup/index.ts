// All that this package knows of @golevelup/nestjs-rabbitmq beyond its documented API.
import type { Context, Integration, Match, Work } from '../../kit/src/contract/built-in.js';
import {
  BROKER_ANSWER,
  cutAmqp,
  isTemporary,
  type AmqpManager,
  type QueueOptions,
} from '../../kit/src/amqp.js';
import { FLUSH_MS, GOODBYE_MS } from '../../kit/src/limits.js';
import { nextTurn } from '../../kit/src/system-clock.js';
import type { AnyFunction } from '../../kit/src/patches.js';

interface Message {
  readonly fields: { consumerTag: string };
}

/** A batch's handler is given a list of messages. */
type Handler = (content: unknown, raw: Message | Message[], ...rest: unknown[]) => unknown;
type Subscribe = (handler: Handler, ...rest: unknown[]) => unknown;

interface Connection {
  readonly configuration: { name?: string };
  readonly consumerTags: string[];
  readonly managedConnection?: AmqpManager;
  createSubscriber: Subscribe;
  createBatchSubscriber?: Subscribe;
  createRpc: Subscribe;
  cancelConsumer(tag: string): Promise<void>;
  publish(exchange: string, ...rest: unknown[]): Promise<unknown>;
  close(): Promise<void>;
  /** The rest is private. `close()` waits for this set. */
  readonly outstandingMessageProcessing: Set<unknown>;
  /** Is given what handles a message and then acknowledges it. */
  wrapConsumer(consumer: (message: Message | null) => Promise<void>): AnyFunction;
  getConsumer(
    tag: string,
  ): { msgOptions?: { queue?: string; queueOptions?: QueueOptions } } | undefined;
  registerConsumerForQueue(consumer: { consumerTag: string }): void;
}

const CONNECTION: Match<Connection> = {
  has: ['createSubscriber', 'createRpc', 'cancelConsumer', 'managedConnection'],
  needs: [
    'consumerTags',
    'outstandingMessageProcessing',
    'wrapConsumer',
    'getConsumer',
    'registerConsumerForQueue',
  ],
};

function adopt(amqp: Connection, context: Context): void {
  const name = `RabbitMQ ${amqp.configuration.name ?? 'default'}`;
  // A lost channel has no consumer left to cancel.
  const cancel = (tag: string): Promise<void> => amqp.cancelConsumer(tag).catch(() => undefined);
  const stopped = new Set<'signal' | 'intake'>();
  const stopOf = (tag: string): 'signal' | 'intake' =>
    isTemporary(amqp.getConsumer(tag)?.msgOptions?.queueOptions) ? 'intake' : 'signal';
  const addSource = (what: string, stopsAt: 'signal' | 'intake'): Work =>
    context.source({
      name: `${name} ${what}`,
      stopsAt,
      stop() {
        stopped.add(stopsAt);
        const cancelled = Promise.all(
          amqp.consumerTags.filter((tag) => stopOf(tag) === stopsAt).map(cancel),
        );
        // A broker that does not answer delivers nothing either, and the close reports it.
        return context.wait(cancelled, { ms: GOODBYE_MS, silent: true });
      },
    });
  const work = addSource('handlers', 'signal');
  addSource('temporary queues', 'intake');
  /** The messages whose processing has not ended, each with its entry. */
  const running = new Map<Message, ReturnType<Work['begin']>>();
  const publishing = new Set<object>();

  // After a reconnection, or a signal during the boot.
  context.wrap(amqp, 'registerConsumerForQueue', (register) => (consumer) => {
    register(consumer);
    if (stopped.has(stopOf(consumer.consumerTag))) void cancel(consumer.consumerTag);
  });

  context.wrap(
    amqp,
    'wrapConsumer',
    (wrap) => (consume) =>
      wrap((message) => {
        if (!message) return consume(message);
        const queue = amqp.getConsumer(message.fields.consumerTag)?.msgOptions?.queue;
        const unit = { name: `a message of ${queue || 'an unnamed queue'}` };
        const entry = work.begin(unit);
        running.set(message, entry);
        return consume(message)
          .catch((error: unknown) => {
            if (!context.isStopping) throw error;
            // Its channel has closed. Before version 9, this rejection would be an unhandled one.
            context.fault(unit.name, error);
          })
          .finally(() => {
            running.delete(message);
            entry.end();
          });
      }),
  );

  /** The work ends with the handler, so that a reply to a frozen broker holds only the close. */
  const track =
    (handler: Handler): Handler =>
    async (content, raw, ...rest) => {
      const end = (hasFailed: boolean): void =>
        [raw].flat().forEach((message) => running.get(message)?.end(hasFailed));
      try {
        const result = await handler(content, raw, ...rest);
        if (context.isStopping && !amqp.managedConnection?.isConnected())
          context.fault(name, new Error('The broker is not connected, so a message may run again'));
        end(false);
        return result;
      } catch (error) {
        if (!work.signal.aborted) throw error;
        end(true);
        // The app's error behaviour might drop it. Unacknowledged, it goes back at the close.
        return new Promise(() => undefined);
      }
    };
  for (const method of ['createSubscriber', 'createBatchSubscriber', 'createRpc'] as const) {
    if (amqp[method])
      context.wrap(
        amqp,
        method,
        (create) =>
          (handler, ...rest) =>
            create(track(handler), ...rest),
      );
  }

  context.wrap(amqp, 'publish', (publish) => (...args) => {
    const sending = publish(...args);
    publishing.add(sending);
    return sending.finally(() => publishing.delete(sending));
  });

  context.resource({
    name: `${name} connection`,
    phase: 'connections',
    closeMs: FLUSH_MS,
    waitsFor: BROKER_ANSWER,
    closedByApp: true,
    replaces: [[amqp, 'close']],
    busy: () => [...publishing].map(() => 'a message that was published'),
    async close() {
      // The acknowledgement of a request follows its reply.
      await nextTurn();
      if (running.size > 0) amqp.outstandingMessageProcessing.clear();
      await amqp.close();
    },
    cut: () => amqp.managedConnection && cutAmqp(amqp.managedConnection),
  });
}

/** Consumers are cancelled at the signal, their handlers are awaited, and the connection serves every hook. */
export const golevelup: Integration = {
  name: 'golevelup',
  setup: (context) => context.each(CONNECTION, (amqp) => adopt(amqp, context)),
};
