// Tested with ws 8.
import type * as Ws from 'ws';
import { closeOrCut } from '../close-or-cut.js';
import type { Core } from '../server.js';
import type { SocketServer } from './socket-server.js';

export interface WebSocketServer {
  /** Missing if `clientTracking` is off. */
  readonly clients?: Ws.WebSocketServer['clients'];
  readonly handleUpgrade: Ws.WebSocketServer['handleUpgrade'];
}

const GOING_AWAY = 1001;
const REFUSAL =
  'HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n';

export function wsServer(server: WebSocketServer, { patches, wait }: Core): SocketServer {
  return {
    refuseHandshakes() {
      patches.wrap(server, 'handleUpgrade', () => (_request, socket) => {
        socket.on('error', () => undefined).end(REFUSAL, () => socket.destroy());
      });
    },
    connections: () => [...(server.clients ?? [])],
    async drop(connection) {
      const client = connection as Ws.WebSocket;
      if (!server.clients?.has(client)) return;
      await closeOrCut(
        wait,
        client,
        () => client.close(GOING_AWAY, 'The server is shutting down'),
        () => client.terminate(),
      );
    },
  };
}
