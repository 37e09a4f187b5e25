import type { EventEmitter } from 'node:events';
import type { IncomingMessage, Server } from 'node:http';
import type { AnyFunction, Patches } from '../../support/patches.js';
import type { RedisClient } from '../../support/redis-client.js';
import { closeOrCut } from '../close-or-cut.js';
import type { SocketServer } from './socket-server.js';

interface EngineClient extends EventEmitter {
  readonly transport: { socket?: EventEmitter };
  close(discard?: boolean): void;
}

export interface IoServer {
  /** Missing on a server that does not listen. */
  readonly engine?: {
    readonly clients: Record<string, EngineClient>;
    use(middleware: (request: IncomingMessage, response: unknown, next: AnyFunction) => void): void;
  };
  readonly httpServer?: Partial<Server>;
  of(namespace: string): { adapter: { pubClient?: RedisClient; subClient?: RedisClient } };
}

const UNSUBSCRIBE_METHODS = [
  'unsubscribe',
  'punsubscribe',
  'pUnsubscribe',
  'sunsubscribe',
  'sUnsubscribe',
];

export function ioServer(io: IoServer, hasOwnPort: boolean, patches: Patches): SocketServer {
  const redisClients = (): RedisClient[] => {
    const { pubClient, subClient } = io.of('/').adapter;
    return [pubClient, subClient].filter((client) => client !== undefined);
  };

  /** The adapter unsubscribes in Nest's dispose and leaves the promises unhandled. */
  function catchUnsubscribes(client: Record<string, AnyFunction>): void {
    for (const method of UNSUBSCRIBE_METHODS.filter((name) => name in client)) {
      patches.wrap(
        client,
        method,
        (unsubscribe) =>
          (...args: unknown[]) =>
            Promise.resolve(unsubscribe(...args)).catch(() => undefined),
      );
    }
  }

  return {
    redisClients,

    // Refusing in io.use() would end the client's retries for good. A request with a session id
    // is a poll or an upgrade of a client that is already connected.
    refuseHandshakes() {
      io.engine?.use((request, _response, next) => {
        if (/[?&]sid=/.test(request.url ?? '')) next();
        else next(new Error('The server is shutting down'));
      });
    },

    // io.disconnectSockets() would reach other instances' clients, and none would reconnect.
    async dropClients() {
      const clients = Object.values(io.engine?.clients ?? {});
      // A client counts as closed before its WebSocket has sent the last packets.
      const webSockets = clients.flatMap(({ transport }) => transport.socket ?? []);
      const nothing = (): void => undefined;
      await Promise.all([
        closeOrCut(webSockets, nothing, (socket) =>
          (socket as { terminate?(): void }).terminate?.(),
        ),
        closeOrCut(
          clients,
          (client) => client.close(),
          (client) => client.close(true),
        ),
      ]);
      if (hasOwnPort) {
        io.httpServer?.close?.();
        io.httpServer?.closeAllConnections?.();
      }
      for (const client of redisClients())
        catchUnsubscribes(client as object as Record<string, AnyFunction>);
    },
  };
}
