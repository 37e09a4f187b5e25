// Brokers that drop a message which nobody takes. These transports are served through the delay.
// Tested with ioredis 5.11, nats 2.29, @nats-io/transport-node 3 and mqtt 5.17.
import { GOODBYE_MS } from '../../../../kit/src/limits.js';
import type { MqttClient, NatsConnection, SubscribingTransport } from '../../nest/transports.js';
import { Patches, type AnyFunction } from '../../../../kit/src/patches.js';
import type { MakePolicy } from './transport.js';

interface Subscription {
  readonly topic: string;
  readonly result: unknown;
}

/** Returns a function that lists what the transport has subscribed to, after which it subscribes no more. */
function watchSubscriptions(
  transport: SubscribingTransport<{ subscribe: AnyFunction }>,
  patches: Patches,
): () => Subscription[] {
  const all: Subscription[] = [];
  let isStopped = false;
  patches.wrap(transport, 'bindEvents', (bind) => (client) => {
    if (isStopped) return;
    const meanwhile = new Patches();
    meanwhile.wrap(client, 'subscribe', (subscribe) => (topic: string, ...rest: unknown[]) => {
      const result: unknown = subscribe(topic, ...rest);
      all.push({ topic, result });
      return result;
    });
    try {
      return bind(client);
    } finally {
      meanwhile.restore();
    }
  });
  return () => {
    isStopped = true;
    return all;
  };
}

/** Every instance hears a message, so a refusal would race another's real reply. */
export const redisPolicy: MakePolicy = (transport) => ({
  closeCapMs: GOODBYE_MS,
  eventsNeedNoConnection: true,
  stop: () =>
    Promise.allSettled([transport.subClient?.unsubscribe(), transport.subClient?.punsubscribe()]),
});

/** `drain()` unsubscribes, and still delivers what the server sent before it heard of that. */
export const natsPolicy: MakePolicy<SubscribingTransport<NatsConnection>> = (
  transport,
  { core },
) => {
  const subscriptions = watchSubscriptions(transport, core.patches);
  const drain = ({ result }: Subscription): Promise<unknown> =>
    (result as ReturnType<NatsConnection['subscribe']>).drain();
  return {
    eventsNeedNoConnection: true,
    stop: () => Promise.allSettled(subscriptions().map(drain)),
  };
};

export const mqttPolicy: MakePolicy<SubscribingTransport<MqttClient>> = (transport, { core }) => {
  const subscriptions = watchSubscriptions(transport, core.patches);
  // The broker keeps messages for a lasting session only while its subscriptions stand.
  const isLasting = (transport.options as { clean?: boolean } | undefined)?.clean === false;
  return {
    eventsNeedNoConnection: true,
    keepsComing: () => isLasting,
    stopsByClosing: isLasting,
    stop() {
      const client = transport.mqttClient;
      if (isLasting) return undefined;
      const topics = subscriptions().map(({ topic }) => topic);
      if (!client || topics.length === 0) return undefined;
      return new Promise<void>((resolve) => client.unsubscribe(topics, resolve));
    },
  };
};
