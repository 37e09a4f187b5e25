import { finished } from 'node:stream/promises';
import type { Connections, ManagedChannel, MqttClient } from '../../nest/transports.js';
import { cutAmqp, type AmqpManager } from '../../../../kit/src/amqp.js';
import type { Patches } from '../../../../kit/src/patches.js';
import { cutRedis, quitRedis, type RedisClient } from '../../../../kit/src/redis-client.js';

/** The connection of a transport or a client, from just before Nest closes it. */
export interface Connection {
  /** False if it is known to be lost. */
  readonly isUp?: boolean;
  /** `byNest` calls Nest's own close, which in many versions waits for nothing. */
  close(byNest: () => unknown): Promise<unknown>;
  cut(): void;
}

const ignore = (): void => undefined;

/** Some versions of Nest leave the rejection of `quit()` unhandled. */
function redis(clients: RedisClient[], patches: Patches): Connection {
  return {
    close(byNest) {
      const quitting = clients.map((client) => {
        const closed = quitRedis(client);
        patches.replace(client, 'quit', () => closed);
        return closed;
      });
      return Promise.all([byNest(), ...quitting]);
    },
    cut: () => clients.forEach((client) => cutRedis(client)),
  };
}

function mqtt(client: MqttClient): Connection {
  return {
    isUp: client.connected,
    async close(byNest) {
      if (client.disconnecting) return byNest();
      const ended = new Promise((resolve) => client.once('end', resolve));
      await byNest();
      return client.disconnecting && ended;
    },
    cut: () => client.stream?.destroy(),
  };
}

/** Only a channel that closes before its connection is sure to deliver its last acknowledgements. */
function amqp(channel: ManagedChannel, manager: AmqpManager, patches: Patches): Connection {
  const [closeChannel, closeManager] = [channel.close.bind(channel), manager.close.bind(manager)];
  return {
    isUp: manager.isConnected(),
    async close(byNest) {
      let channelClosed: Promise<unknown> | undefined;
      let closed: Promise<unknown> | undefined;
      // A channel that is closed already, or has lost its connection, rejects.
      const first = (): Promise<unknown> => (channelClosed ??= closeChannel().catch(ignore));
      patches.replace(channel, 'close', first);
      patches.replace(manager, 'close', () =>
        (closed ??= first().then(closeManager)).catch(ignore),
      );
      await byNest();
      await closed;
    },
    cut: () => cutAmqp(manager, closeManager),
  };
}

export function connectionOf(owner: Connections, patches: Patches): Connection {
  const { natsClient, mqttClient, pubClient, subClient, channel, socket } = owner;
  const manager = owner.server ?? owner.client;
  // A custom client may have a field of the same name, with something else in it.
  if (natsClient?.flush) {
    return {
      close: (byNest) => natsClient.flush().finally(byNest),
      cut: () => void natsClient.close().catch(ignore),
    };
  }
  if (mqttClient?.once) return mqtt(mqttClient);
  if (pubClient?.quit && subClient?.quit) return redis([pubClient, subClient], patches);
  if (channel?.sendToQueue && manager?.isConnected) return amqp(channel, manager, patches);
  const tcp = socket?.netSocket;
  return {
    async close(byNest) {
      await byNest();
      if (tcp?.writableEnded && !tcp.destroyed) await finished(tcp, { readable: false });
    },
    cut: () => tcp?.destroy(),
  };
}
