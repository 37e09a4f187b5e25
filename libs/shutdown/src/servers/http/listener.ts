import type { Server, ServerResponse } from 'node:http';
import type { ServerHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { atSymbol } from '../../../../kit/src/objects.js';
import type { AnyFunction } from '../../../../kit/src/patches.js';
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
  /** Each connection. Once its TLS handshake is done, it is the socket that has the clear text. */
  private readonly sockets = new Set<Socket>();

  /**
   * Built before any gateway attaches. Socket.io then puts itself in front of this, so its
   * long polls are neither refused nor awaited as requests.
   */
  constructor(
    readonly server: Server,
    admission: Admission,
    private readonly core: Core,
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

    patches.listen(server, 'connection', (socket: Socket) => this.add(socket));
    patches.listen(server, 'secureConnection', (socket: Socket & { _parent?: Socket }) => {
      if (socket._parent) this.sockets.delete(socket._parent);
      this.add(socket);
    });
    patches.listen(server, 'session', (session: ServerHttp2Session) => this.sessions.add(session));
  }

  /** Resolves when the connections that are open now have closed. */
  disconnected(): Promise<unknown> {
    return allClosed([...this.sockets]);
  }

  /** Whether a connection has yet to bring its first request, or is in the middle of a request's head. */
  expectsRequest(): boolean {
    const isInHandshake = (socket: Socket): boolean =>
      this.server instanceof TlsServer && !('encrypted' in socket);
    if ([...this.sockets].some((socket) => socket.bytesRead === 0 || isInHandshake(socket)))
      return true;
    // Only Node's own list shows a head that has begun to arrive.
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

  /**
   * Nest's dispose closes the server, and would wait for every socket. This gives each `ms` to close,
   * and destroys the rest. Those in `spared` stay open, and the dispose does not wait for them.
   */
  async destroySockets(ms: number, spared: ReadonlySet<Socket>): Promise<void> {
    const others = (): Socket[] => [...this.sockets].filter((socket) => !spared.has(socket));
    const gone = this.core.wait(allClosed(others()), { ms, silent: true });
    const destroyed = gone.then(() => others().forEach((socket) => socket.destroy()));
    if (spared.size > 0) {
      this.core.patches.wrap(this.server, 'close', (close) => (done?: () => void) => {
        void destroyed.then(() => done?.());
        return close();
      });
    }
    await destroyed;
  }

  private add(socket: Socket): void {
    this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
  }
}

function allClosed(sockets: readonly Socket[]): Promise<unknown> {
  return Promise.all(
    sockets.map((socket) => new Promise((resolve) => socket.once('close', resolve))),
  );
}
