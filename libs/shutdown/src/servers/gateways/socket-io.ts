// Tested with Socket.io 4.6 and 4.8.
import type { EventEmitter } from 'node:events';
import type { IncomingMessage, Server } from 'node:http';
import type * as Io from 'socket.io';
import type { AnyFunction } from '../../../../kit/src/patches.js';
import { closeOrCut } from '../close-or-cut.js';
import type { Core } from '../server.js';
import type { SocketServer } from './socket-server.js';

interface EngineClient extends EventEmitter, Pick<Io.Socket['conn'], 'readyState' | 'close'> {
  readonly transport: { name: string; socket?: EventEmitter & { terminate?(): void } };
}

export interface IoServer extends Pick<Io.Server, 'of'> {
  /** Missing on a server that does not listen. */
  readonly engine?: {
    readonly clients: Record<string, EngineClient>;
    use(middleware: (request: IncomingMessage, response: unknown, next: AnyFunction) => void): void;
  };
  readonly httpServer?: Server;
}

/** A Socket.io client is one namespace of a connection. A `ws` client is the connection itself. */
export function connectionOf(client: object): object {
  return (client as { conn?: object }).conn ?? client;
}

/**
 * A handler that awaits an ack of a client that has left is known to be over once its promise is
 * garbage. Nest keeps the client that connected last, and the client keeps that promise.
 */
export function forgetAcksOnDisconnect(client: object): void {
  const { acks } = client as { acks?: Map<number, unknown> };
  if (acks) (client as EventEmitter).once('disconnect', () => acks.clear());
}

export function ioServer(io: IoServer, hasOwnPort: boolean, { ports, wait }: Core): SocketServer {
  const clients = (): EngineClient[] => Object.values(io.engine?.clients ?? {});
  // Each poll may come on a new connection.
  if (io.httpServer)
    ports.add(io.httpServer, () => clients().some(({ transport }) => transport.name === 'polling'));
  return {
    // Refusing in io.use() would end the client's retries for good. A request with a session id
    // is a poll or an upgrade of a client that is already connected.
    refuseHandshakes() {
      io.engine?.use((request, _response, next) => {
        if (/[?&]sid=/.test(request.url ?? '')) next();
        else next(new Error('The server is shutting down'));
      });
    },

    connections: clients,

    // A socket's disconnect() would tell its client not to reconnect.
    async drop(connection) {
      const client = connection as EngineClient;
      if (client.readyState === 'closed') return;
      // A client counts as closed before its WebSocket has sent the last packets.
      const { socket } = client.transport;
      await Promise.all([
        socket &&
          closeOrCut(
            wait,
            socket,
            () => undefined,
            () => socket.terminate?.(),
          ),
        closeOrCut(
          wait,
          client,
          () => client.close(),
          () => client.close(true),
        ),
      ]);
    },

    close() {
      if (!hasOwnPort) return;
      io.httpServer?.close();
      io.httpServer?.closeAllConnections?.();
    },
  };
}
