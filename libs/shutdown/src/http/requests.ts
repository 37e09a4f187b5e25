import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { WorkSet } from '../lifecycle/work-set.js';

const EXCHANGE = Symbol('nestjs-drain.exchange');

export type Request = IncomingMessage & { [EXCHANGE]?: Exchange | null };

/** One request. It is in flight until its response is flushed and its handlers have returned. */
export class Exchange {
  route?: string;
  /** Set for a stream that never ends by itself. */
  isEventStream = false;
  private holds = 0;

  constructor(
    private readonly all: WorkSet<Exchange>,
    readonly request: Request,
    /** Missing for a request that bypassed the server, as Fastify's `inject()` does. */
    readonly response?: ServerResponse,
  ) {}

  /** The route's pattern and never the URL, which may hold secrets. */
  get name(): string {
    return `${this.request.method} ${this.route ?? '(no route yet)'}`;
  }

  hold(): void {
    if (this.holds++ === 0) this.all.add(this);
  }

  readonly letGo = (): void => {
    if (--this.holds === 0) this.all.delete(this);
  };
}

export class Requests extends WorkSet<Exchange> {
  private readonly pipelined = new WeakMap<Socket, Set<() => void>>();

  open(request: Request, response: ServerResponse): Exchange {
    const exchange = (request[EXCHANGE] = new Exchange(this, request, response));
    exchange.hold();
    if (response.socket) response.on('close', exchange.letGo);
    else this.awaitPipelined(request.socket, response, exchange.letGo);
    return exchange;
  }

  /** Keeps a request, its handlers included, from being awaited. */
  ignore(request: Request): void {
    request[EXCHANGE] = null;
  }

  of(request: Request): Exchange | null {
    const known = request[EXCHANGE];
    return known === undefined ? new Exchange(this, request) : known;
  }

  /** A response that waits behind another never emits `close` if the client hangs up. */
  private awaitPipelined(socket: Socket, response: ServerResponse, letGo: () => void): void {
    const queued = this.pipelined.get(socket) ?? new Set();
    if (!this.pipelined.has(socket)) {
      this.pipelined.set(socket, queued);
      socket.once('close', () => queued.forEach((end) => end()));
    }
    const end = (): void => {
      if (queued.delete(end)) letGo();
    };
    queued.add(end);
    response.on('close', end);
  }
}
