import { warnMissingSeam } from '../../support/log.js';
import type { Patches } from '../../support/patches.js';
import { CLOSE_CAP_MS } from '../../contract/integration.js';
import { closeRedis, type RedisClient } from '../../support/redis-client.js';
import type { TransportPolicy } from './transport.js';

/** Protected members of `ServerRedis`, set once it listens. */
interface Clients {
  readonly pubClient?: RedisClient;
  readonly subClient?: RedisClient & Record<'unsubscribe' | 'punsubscribe', () => Promise<unknown>>;
}

/** Every instance hears a message, so a refusal would race another's real reply. */
export function redisPolicy(transport: Clients, patches: Patches): TransportPolicy {
  if (!('createRedisClient' in transport)) warnMissingSeam('ServerRedis.createRedisClient');
  return {
    closeCapMs: CLOSE_CAP_MS,

    stopIntake: () =>
      Promise.allSettled([transport.subClient?.unsubscribe(), transport.subClient?.punsubscribe()]),

    // Some versions of Nest leave quit() unawaited, and its rejection unhandled.
    close(closeTransport, timeUp) {
      const clients = [transport.pubClient, transport.subClient].filter((one) => one !== undefined);
      const quitting = clients.map((client) => {
        const closed = closeRedis(client, timeUp);
        patches.set(client, 'quit', () => closed);
        return closed;
      });
      return Promise.all([closeTransport(), ...quitting]);
    },
  };
}
