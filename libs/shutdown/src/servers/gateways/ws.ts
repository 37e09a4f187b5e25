import type { EventEmitter } from 'node:events';
import type { Duplex } from 'node:stream';
import type { Patches } from '../../support/patches.js';
import { closeOrCut } from '../close-or-cut.js';
import type { SocketServer } from './socket-server.js';

interface WebSocket extends EventEmitter {
  close(code: number, reason: string): void;
  terminate(): void;
}

export interface WebSocketServer {
  readonly clients?: Set<WebSocket>;
  handleUpgrade(request: unknown, socket: Duplex): void;
}

const GOING_AWAY = 1001;
const REFUSAL =
  'HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n';

export function wsServer(server: WebSocketServer, patches: Patches): SocketServer {
  return {
    refuseHandshakes() {
      patches.wrap(server, 'handleUpgrade', () => (_request, socket) => {
        socket.on('error', () => undefined).end(REFUSAL, () => socket.destroy());
      });
    },
    connections: () => [...(server.clients ?? [])],
    drop: (connection) =>
      closeOrCut(
        server.clients?.has(connection as WebSocket) ? [connection as WebSocket] : [],
        (client) => client.close(GOING_AWAY, 'The server is shutting down'),
        (client) => client.terminate(),
      ),
  };
}
