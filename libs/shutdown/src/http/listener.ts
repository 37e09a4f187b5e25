import type { Server, ServerResponse } from 'node:http';
import type { Http2Session } from 'node:http2';
import type { Socket } from 'node:net';
import type { AnyFunction, Patches } from '../lifecycle/patches.js';
import type { Gate } from './gate.js';
import type { Request } from './requests.js';

/** One HTTP, HTTPS or HTTP/2 server, with the gate in front of its framework. */
export class Listener {
  private readonly sockets = new Set<Socket>();
  private readonly sessions = new Set<Http2Session>();

  /**
   * Built before any gateway attaches. Socket.io then puts itself in front of the gate, so its
   * long polls are neither refused nor awaited as requests.
   */
  constructor(
    private readonly server: Server,
    gate: Gate,
    patches: Patches,
  ) {
    const framework = server.listeners('request') as AnyFunction[];
    const gated = (request: Request, response: ServerResponse): void => {
      if (!gate.admit(request, response)) return;
      for (const listener of framework) listener.call(server, request, response);
    };
    server.removeAllListeners('request').on('request', gated);
    patches.onRestore(() => {
      if (!server.listeners('request').includes(gated)) return;
      server.removeListener('request', gated);
      for (const listener of framework) server.on('request', listener);
    });

    patches.listen(server, 'connection', (socket: Socket) => keepWhileOpen(this.sockets, socket));
    patches.listen(server, 'session', (session: Http2Session) =>
      keepWhileOpen(this.sessions, session),
    );
  }

  get isListening(): boolean {
    return this.server.listening;
  }

  /** Leaves upgraded sockets open, for the hook of whatever owns them to say goodbye. */
  close(): void {
    if (this.server.listening) this.server.close();
    // An HTTP/2 server has no such method.
    (this.server as Partial<Server>).closeAllConnections?.();
    this.sessions.forEach((session) => session.close());
  }

  /** Any socket that is left would keep Nest's dispose waiting for good. */
  destroySockets(): void {
    this.sockets.forEach((socket) => socket.destroy());
  }
}

function keepWhileOpen<T extends Socket | Http2Session>(open: Set<T>, connection: T): void {
  open.add(connection);
  connection.once('close', () => open.delete(connection));
}
