// The adapters through which Socket.io reaches other instances.
// Tested with @socket.io/redis-adapter 8.3 and @socket.io/redis-streams-adapter 0.3.
import type { Context } from '../../../../kit/src/contract/built-in.js';
import { nextTurn } from '../../../../kit/src/system-clock.js';
import { warnMissing } from '../../../../kit/src/log.js';
import { isThenable } from '../../../../kit/src/objects.js';
import type { AnyFunction } from '../../../../kit/src/patches.js';
import { readPrivateField } from '../../support/private-fields.js';
import {
  closingRedis,
  unrefIdleRedis,
  type RedisClient,
} from '../../../../kit/src/redis-client.js';
import type { IoServer } from './socket-io.js';

interface Adapter {
  /** Of `@socket.io/redis-adapter`. */
  readonly pubClient?: RedisClient;
  readonly subClient?: RedisClient;
  /** Of `@socket.io/redis-streams-adapter`, which keeps its client in `#redisClient`. */
  readonly onRawMessage?: unknown;
}

const PUBLISH = ['publish', 'spublish', 'sPublish'];
const UNSUBSCRIBE = ['unsubscribe', 'punsubscribe', 'pUnsubscribe', 'sunsubscribe', 'sUnsubscribe'];

function clientsOf(adapter: Adapter): RedisClient[] {
  const pubSub = [adapter.pubClient, adapter.subClient].filter((one) => one !== undefined);
  if (pubSub.length > 0 || !adapter.onRawMessage) return pubSub;
  const client = readPrivateField(adapter, '#redisClient') as RedisClient | undefined;
  // Adapters for other servers have the same shape.
  if (!client && adapter.constructor.name.includes('Redis'))
    warnMissing('RedisStreamsAdapter.#redisClient');
  return client ? [client] : [];
}

/** Closes the Redis clients of each server's adapter at `Connections`. The adapters leave them open. */
export function closeRedisAdapters(context: Context, servers: () => IoServer[]): void {
  const adapters = (): object[] => servers().map((io) => io.of('/').adapter);
  context.each<Adapter>({ has: [], in: adapters }, (adapter) => {
    const clients = clientsOf(adapter);
    if (clients.length === 0) return;
    let unsent = 0;

    // An adapter awaits none of these. With Redis down they are rejected in the shutdown, and would
    // each be an uncaught error. A caller that does await one still gets its error.
    for (const client of clients as object[] as Record<string, AnyFunction>[]) {
      for (const method of [...PUBLISH, ...UNSUBSCRIBE].filter((name) => name in client)) {
        context.wrap(client, method, (send) => (...args: unknown[]) => {
          const sent: unknown = send(...args);
          if (!isThenable(sent)) return sent;
          const isBroadcast = PUBLISH.includes(method);
          if (isBroadcast) unsent++;
          const watched: Promise<unknown> = Promise.resolve(sent).then(
            (answer) => {
              if (isBroadcast) unsent--;
              return answer;
            },
            (error: unknown) => {
              if (context.isStopping) watched.catch(() => undefined);
              else if (isBroadcast) unsent--;
              if (isBroadcast || !context.isStopping) throw error;
            },
          );
          return watched;
        });
      }
    }

    const closing = closingRedis(() => clients);
    context.resource({
      ...closing,
      name: 'Socket.io pub/sub',
      phase: 'connections',
      // A later hook may still broadcast, and Nest's dispose unsubscribes.
      replaces: clients.map((client) => [client, 'quit']),
      closedByApp: 'if the process lives on',
      unrefIdle: () => clients.forEach(unrefIdleRedis),
      async close() {
        await closing.close();
        await nextTurn();
        if (unsent > 0) throw new Error(`${unsent} broadcast(s) never reached Redis`);
      },
    });
  });
}
