import type { Server, ServerResponse } from 'node:http';
import type { ServerHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';
import { atSymbol } from '../../support/objects.js';
import type { AnyFunction } from '../../support/patches.js';
import type { Core } from '../server.js';
import type { Admission } from './admission.js';
import { Sessions } from './http2.js';
import type { Request } from './requests.js';

interface Parser {
  readonly socket: Socket | null;
  readonly incoming: Request | null;
}

/** One HTTP, HTTPS or HTTP/2 server, with the admission of requests in front of its framework. */
export class Listener {
  readonly sessions: Sessions;
  private readonly sockets = new Set<Socket>();

  /**
   * Built before any gateway attaches. Socket.io then puts itself in front of this, so its
   * long polls are neither refused nor awaited as requests.
   */
  constructor(
    readonly server: Server,
    admission: Admission,
    core: Core,
  ) {
    const { patches } = core;
    this.sessions = new Sessions(core);
    const framework = server.listeners('request') as AnyFunction[];
    const screened = (request: Request, response: ServerResponse): void => {
      if (!admission.admit(request, response)) return;
      for (const listener of framework) listener.call(server, request, response);
    };
    server.removeAllListeners('request').on('request', screened);
    patches.onRestore(() => {
      if (!server.listeners('request').includes(screened)) return;
      server.removeListener('request', screened);
      for (const listener of framework) server.on('request', listener);
    });

    patches.listen(server, 'connection', (socket: Socket) => {
      this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
    });
    patches.listen(server, 'session', (session: ServerHttp2Session) => this.sessions.add(session));
  }

  /** Resolves when the connections that are open now have closed. */
  disconnected(): Promise<unknown> {
    return Promise.all(
      [...this.sockets].map((socket) => new Promise((resolve) => socket.once('close', resolve))),
    );
  }

  /** Whether a request has begun to arrive, and its head has not ended. Only Node's own list shows that. */
  hasPartialHead(): boolean {
    const parsers = atSymbol<{ active(): Parser[] }>(this.server, 'http.server.connections');
    return (parsers?.active() ?? []).some(
      ({ socket, incoming }) => socket?.bytesRead && incoming?.complete !== false,
    );
  }

  closeIdleConnections(): void {
    // An HTTP/2 server has no such method.
    (this.server as Partial<Server>).closeIdleConnections?.();
  }

  /** Leaves upgraded sockets open, for whatever owns them to say goodbye. */
  closeConnections(): void {
    (this.server as Partial<Server>).closeAllConnections?.();
    this.sessions.goAway();
  }

  /** Any socket that is left would keep Nest's dispose waiting for good. */
  destroySockets(): void {
    this.sockets.forEach((socket) => socket.destroy());
  }
}
