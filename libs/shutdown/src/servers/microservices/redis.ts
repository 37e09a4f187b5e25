import type { RedisTransport } from '../../nest/transports.js';
import { CLOSE_CAP_MS } from '../../support/clock.js';
import type { Patches } from '../../support/patches.js';
import { cutRedis, quitRedis } from '../../support/redis-client.js';
import type { TransportPolicy } from './transport.js';

/** Every instance hears a message, so a refusal would race another's real reply. */
export function redisPolicy(transport: RedisTransport, patches: Patches): TransportPolicy {
  return {
    closeCapMs: CLOSE_CAP_MS,

    stopIntake: () =>
      Promise.allSettled([transport.subClient?.unsubscribe(), transport.subClient?.punsubscribe()]),

    // Some versions of Nest leave quit() unawaited, and its rejection unhandled.
    close(closeTransport, timeUp) {
      const clients = [transport.pubClient, transport.subClient].filter((one) => one !== undefined);
      const quitting = clients.map((client) => {
        const closed = quitRedis(client);
        timeUp.addEventListener('abort', () => cutRedis(client));
        patches.set(client, 'quit', () => closed);
        return closed;
      });
      return Promise.all([closeTransport(), ...quitting]);
    },
  };
}
