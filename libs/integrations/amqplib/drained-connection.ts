import { BROKER_ANSWER } from '../../kit/src/amqp.js';
import type { Context, Work } from '../../kit/src/contract/built-in.js';
import { describeError } from '../../kit/src/contract/report.js';
import { FLUSH_MS, GOODBYE_MS } from '../../kit/src/limits.js';
import { log } from '../../kit/src/log.js';
import type { AnyFunction } from '../../kit/src/patches.js';
import { systemClock } from '../../kit/src/system-clock.js';
import {
  channelsOf,
  type Channel,
  type Channels,
  type Connection,
  type Delivery,
} from './channels.js';

/**
 * A message whose handler has returned no promise, and that has had no ack for this long, may never get
 * one. It then holds only the close, and not the hooks.
 */
const MAY_BE_FORGOTTEN_MS = 60_000;

interface Closable {
  close: AnyFunction;
}

/** One connection as the app holds it. Under amqp-connection-manager, what is behind it changes with each reconnection. */
export interface Handle {
  connection(): Connection | undefined;
  /** The manager's wrappers of channels. */
  wrappers(): (Closable & { queueLength(): number })[];
}

/** Calls a method of amqplib's API with promises, or of the one with callbacks. */
function call(target: Channel, method: 'cancel' | 'close', ...args: unknown[]): Promise<unknown> {
  return new Promise((resolve) => {
    const result: unknown = target[method](...args, resolve);
    if (result instanceof Promise) resolve(result);
  });
}

/** One connection through a shutdown: its consumers stop, their messages are acked, and only then does it close. */
export class DrainedConnection {
  private readonly name: string;
  private readonly work: Work;
  private readonly deferring = new WeakSet<object>();
  /** The closes that hooks have asked for. */
  private readonly asked: { isOfConnection: boolean; close(): unknown }[] = [];
  private isStopped = false;

  constructor(
    readonly handle: Handle,
    label: string,
    private readonly channels: Channels,
    private readonly context: Context,
  ) {
    this.name = `amqplib ${label}`;
    this.work = context.source({
      name: `${this.name} handlers`,
      stop: () => this.stop(),
      countRunning: () => this.deliveries().length,
    });
    // A consumer that began before the module was set up may bring the replies that running work waits for.
    context.atSignal((whenWorkEnds) => {
      void whenWorkEnds().then(() =>
        this.cancelAll((channel, tag) => !channels.consumerOf(channel, tag)),
      );
    });
    context.resource({
      name: this.name,
      phase: 'connections',
      closeMs: FLUSH_MS,
      waitsFor: BROKER_ANSWER,
      uses: () => this.deliveries().flatMap(({ onEnd, use }) => (onEnd ? [] : use)),
      busy: () => Array<string>(this.countUnconfirmed()).fill('a message that was published'),
      close: () => this.close(),
      cut: () =>
        this.asked.length > 0 &&
        handle.connection()?.stream.destroy(new Error('The broker did not answer in time')),
    });
  }

  /** Puts off a hook's call of its `close`. */
  deferClose(target: Closable, isOfConnection: boolean): void {
    if (this.deferring.has(target)) return;
    this.deferring.add(target);
    this.context.wrap(target, 'close', (close) => (callback?: unknown): unknown => {
      if (this.context.state.shutdown !== 'hooks') return close(callback);
      const hasCallback = typeof callback === 'function';
      this.asked.push({
        isOfConnection,
        close: (): unknown => (hasCallback ? new Promise(close) : close()),
      });
      return Promise.resolve().then(
        hasCallback ? () => void (callback as () => void)() : undefined,
      );
    });
  }

  onDelivery(delivery: Delivery): void {
    if (!this.isStopped) return;
    const entry = this.work.begin({ name: delivery.use.name });
    delivery.onEnd = (hasFailed) => entry.end(hasFailed);
  }

  /** After the signal, a reconnection or a slow boot must not start a consumer again. */
  onConsumer(channel: Channel, tag: string): void {
    if (!this.isStopped) return;
    this.deferClose(channel, false);
    if (this.channels.consumerOf(channel, tag)?.isTemporary === false)
      call(channel, 'cancel', tag).catch(() => undefined);
  }

  private openChannels(): Channel[] {
    const connection = this.handle.connection();
    return connection ? channelsOf(connection) : [];
  }

  private deliveries(): Delivery[] {
    return this.openChannels().flatMap((channel) => [
      ...this.channels.stateOf(channel).deliveries.values(),
    ]);
  }

  private countUnconfirmed(): number {
    const sent = this.openChannels().flatMap(({ unconfirmed = [] }) =>
      unconfirmed.filter((one) => one !== null),
    );
    return this.handle
      .wrappers()
      .reduce((count, wrapper) => count + wrapper.queueLength(), sent.length);
  }

  private stop(): Promise<unknown> {
    this.isStopped = true;
    for (const channel of this.openChannels()) this.channels.watchClassOf(channel);
    for (const one of [...this.openChannels(), ...this.handle.wrappers()])
      this.deferClose(one, false);
    const forgottenBefore = systemClock.now() - MAY_BE_FORGOTTEN_MS;
    for (const delivery of this.deliveries())
      if (delivery.hasPromise || delivery.arrivedAt > forgottenBefore) this.onDelivery(delivery);
    const cancelled = this.cancelAll(
      (channel, tag) => this.channels.consumerOf(channel, tag)?.isTemporary === false,
    );
    // A broker that does not answer delivers nothing either.
    return this.context.wait(cancelled, { ms: GOODBYE_MS, silent: true });
  }

  /** A channel that has closed meanwhile has no consumer left to cancel. */
  private cancelAll(isDue: (channel: Channel, tag: string) => boolean): Promise<unknown> {
    return Promise.allSettled(
      this.openChannels().flatMap((channel) =>
        [...channel.consumers.keys()]
          .filter((tag) => isDue(channel, tag))
          .map((tag) => call(channel, 'cancel', tag)),
      ),
    );
  }

  /** Only a channel that closes before its connection is sure to deliver its last acks. */
  private async close(): Promise<void> {
    const make = async (ofConnection: boolean): Promise<void> => {
      for (const one of this.asked.filter(
        ({ isOfConnection }) => isOfConnection === ofConnection,
      )) {
        try {
          await one.close();
        } catch (error) {
          log.warn(`${this.name} did not close politely: ${describeError(error).message}`);
        }
      }
    };
    await make(false);
    if (!this.asked.some(({ isOfConnection }) => isOfConnection)) return;
    await Promise.allSettled(this.openChannels().map((channel) => call(channel, 'close')));
    await make(true);
  }
}
