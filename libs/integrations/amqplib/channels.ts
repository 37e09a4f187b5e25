// What is seen of each amqplib channel. A consumer usually starts before its connection is found, so
// this watches the channels' class. Nothing is done to a channel until its connection is adopted.
import type { Context, Use } from '../../kit/src/contract/built-in.js';
import { isTemporary, type QueueOptions } from '../../kit/src/amqp.js';
import { isThenable } from '../../kit/src/objects.js';
import type { AnyFunction } from '../../kit/src/patches.js';
import { systemClock } from '../../kit/src/system-clock.js';

interface Message {
  readonly fields: { deliveryTag: number; consumerTag: string };
}

export interface Channel {
  close: AnyFunction;
  cancel: AnyFunction;
  readonly consume: unknown;
  readonly prefetch: unknown;
  readonly nackAll: unknown;
  /** The rest is private. */
  readonly connection: Connection;
  readonly consumers: Map<string, AnyFunction>;
  /** On a confirm channel, one entry for each message that was published. A confirmed one is null. */
  readonly unconfirmed?: unknown[];
  readonly dispatchMessage: unknown;
}

/** The private connection behind the object that an app holds. The first channel is its own. */
export interface Connection {
  readonly channels: ({ channel: Channel } | null | undefined)[];
  readonly stream: { destroy(error: Error): void };
}

export interface Consumer {
  readonly queue: string;
  readonly acks: boolean;
  /** Its queue goes with this instance. It may bring the replies that running work waits for. */
  readonly isTemporary: boolean;
}

/** A message from its arrival until its handler's promise settles. With a handler that returns none, until its ack. */
export interface Delivery {
  readonly use: Use;
  readonly arrivedAt: number;
  /** It is true while the handler is being called too. */
  hasPromise: boolean;
  isAnswered: boolean;
  hasFailed: boolean;
  onEnd?: (hasFailed: boolean) => void;
}

class ChannelState {
  /** By their callback. One that began before the module was set up is missing. */
  readonly consumers = new WeakMap<object, Consumer>();
  readonly deliveries = new Map<number, Delivery>();
  /** Whether any of its messages has been acked, which shows that an unknown consumer acks. */
  hasAcked = false;

  end(tag: number): void {
    const delivery = this.deliveries.get(tag);
    this.deliveries.delete(tag);
    delivery?.onEnd?.(delivery.hasFailed);
  }

  /** `tag` is missing for all of the channel's messages. */
  answer(tag: number | undefined, includesEarlier: boolean, isRefusal: boolean): void {
    this.hasAcked = true;
    const tags =
      tag === undefined || includesEarlier
        ? [...this.deliveries.keys()].filter((one) => one <= (tag ?? Infinity))
        : [tag];
    for (const one of tags) {
      const delivery = this.deliveries.get(one);
      if (!delivery || delivery.isAnswered) continue;
      delivery.isAnswered = true;
      delivery.hasFailed = isRefusal;
      if (!delivery.hasPromise) this.end(one);
    }
  }
}

export const channelsOf = ({ channels }: Connection): Channel[] =>
  channels.slice(1).flatMap((slot) => slot?.channel ?? []);

export class Channels {
  /** Is told of each message whose handler is about to be called. */
  onDelivery?: (channel: Channel, delivery: Delivery) => void;
  /** Is told of each consumer that has started. */
  onConsumer?: (channel: Channel, tag: string) => void;
  private readonly states = new WeakMap<Channel, ChannelState>();
  private readonly watched = new WeakSet<object>();
  private readonly temporaryQueues = new WeakMap<Connection, Set<unknown>>();

  constructor(private readonly context: Context) {}

  stateOf(channel: Channel): ChannelState {
    if (!this.states.has(channel)) this.states.set(channel, new ChannelState());
    return this.states.get(channel) as ChannelState;
  }

  consumerOf(channel: Channel, tag: string): Consumer | undefined {
    return this.stateOf(channel).consumers.get(channel.consumers.get(tag) as object);
  }

  /** `inheritor` is a channel, or the prototype of one. */
  watchClassOf(inheritor: object): void {
    let prototype = inheritor;
    while (!Object.hasOwn(prototype, 'nackAll'))
      prototype = Reflect.getPrototypeOf(prototype) as object;
    if (this.watched.has(prototype)) return;
    this.watched.add(prototype);
    const around = (
      key: string,
      act: (channel: Channel, call: () => unknown, ...args: never[]) => unknown,
    ): void => {
      const methods = prototype as Record<string, AnyFunction>;
      const original = methods[key] as AnyFunction;
      this.context.wrap(
        methods,
        key,
        () =>
          function (this: Channel, ...args: never[]): unknown {
            return act(this, (): unknown => original.apply(this, args), ...args);
          },
      );
    };

    around('assertQueue', (channel, call, queue: string, options?: QueueOptions) => {
      if (isTemporary(options)) this.temporaryOn(channel).add(queue);
      return call();
    });
    around(
      'consume',
      (channel, call, queue: string, callback: object, options?: { noAck?: boolean }) => {
        // The broker gives such names to queues for replies.
        const isTemporary =
          !queue || queue.startsWith('amq.') || this.temporaryOn(channel).has(queue);
        if (typeof callback === 'function')
          this.stateOf(channel).consumers.set(callback, {
            queue,
            acks: !options?.noAck,
            isTemporary,
          });
        return call();
      },
    );
    around('registerConsumer', (channel, call, tag: string) => {
      call();
      this.onConsumer?.(channel, tag);
    });
    around('dispatchMessage', (channel, call, _fields, message: Message | null) =>
      message ? this.dispatch(channel, message, call) : call(),
    );
    for (const key of ['ack', 'nack', 'reject', 'ackAll', 'nackAll']) {
      around(key, (channel, call, message?: Partial<Message>, includesEarlier?: boolean) => {
        const result = call();
        const tag = message?.fields?.deliveryTag;
        this.stateOf(channel).answer(
          tag,
          key !== 'reject' && includesEarlier === true,
          !key.startsWith('ack'),
        );
        return result;
      });
    }
    // The broker takes back what was not acked, and no ack can follow.
    around('toClosed', (channel, call) => {
      this.stateOf(channel).answer(undefined, true, true);
      return call();
    });
  }

  private temporaryOn({ connection }: Channel): Set<unknown> {
    if (!this.temporaryQueues.has(connection)) this.temporaryQueues.set(connection, new Set());
    return this.temporaryQueues.get(connection) as Set<unknown>;
  }

  private dispatch(channel: Channel, { fields }: Message, handle: () => unknown): unknown {
    const state = this.stateOf(channel);
    const consumer = this.consumerOf(channel, fields.consumerTag);
    if (consumer?.isTemporary) return handle();
    const tag = fields.deliveryTag;
    const use = this.context.use(`a message of ${consumer?.queue ?? 'a queue'}`);
    const delivery: Delivery = {
      use,
      arrivedAt: systemClock.now(),
      hasPromise: true,
      isAnswered: false,
      hasFailed: false,
    };
    state.deliveries.set(tag, delivery);
    this.onDelivery?.(channel, delivery);

    let result: unknown;
    try {
      result = handle();
    } finally {
      delivery.hasPromise = isThenable(result);
      const awaitsAck = (consumer?.acks ?? state.hasAcked) && !delivery.isAnswered;
      if (!delivery.hasPromise && !awaitsAck) state.end(tag);
    }
    if (!isThenable(result)) return result;
    // amqplib drops the promise, so a rejection stays an unhandled one.
    return result.then(
      () => state.end(tag),
      (error: unknown) => {
        delivery.hasFailed = true;
        state.end(tag);
        throw error;
      },
    );
  }
}
