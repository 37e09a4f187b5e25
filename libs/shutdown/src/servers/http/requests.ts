import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { WorkSet } from '../../engine/ledger.js';
import { Chain, type Link } from '../../engine/chain.js';

const EXCHANGE = Symbol('nestjs-drain.exchange');

export type Request = IncomingMessage & { [EXCHANGE]?: Exchange | null };

/** One request. It is in flight until its response is flushed and its handlers have returned. */
export class Exchange implements Link<Exchange> {
  previous: Exchange | undefined = undefined;
  next: Exchange | undefined = undefined;
  route: string | undefined = undefined;
  private holds = 0;
  private awaited = true;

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

  /** Whether its response can still be sent. */
  get isOpen(): boolean {
    const { response, request } = this;
    const stream = Reflect.get(request, 'stream') as { closed: boolean } | undefined;
    return request.httpVersionMajor === 2 ? !stream?.closed : response?.destroyed === false;
  }

  /** Whether the shutdown waits for it. */
  get isAwaited(): boolean {
    return this.awaited;
  }

  set isAwaited(awaited: boolean) {
    if (awaited !== this.awaited && this.holds > 0) this.all[awaited ? 'add' : 'delete'](this);
    this.awaited = awaited;
  }

  hold(): void {
    if (this.holds++ === 0 && this.awaited) this.all.add(this);
  }

  letGo(): void {
    if (--this.holds > 0) return;
    if (this.awaited) this.all.delete(this);
    // Nest keeps a request past the quick garbage collections. Let it not keep this too.
    this.request[EXCHANGE] = undefined;
  }
}

function onResponseClose(this: ServerResponse<Request>): void {
  this.req[EXCHANGE]?.letGo();
}

export class Requests extends WorkSet<Exchange> {
  private readonly pipelined = new WeakMap<Socket, Set<() => void>>();

  constructor() {
    super(new Chain());
  }

  open(request: Request, response: ServerResponse): Exchange {
    const exchange = (request[EXCHANGE] = new Exchange(this, request, response));
    exchange.hold();
    if (response.socket) response.on('close', onResponseClose);
    else this.awaitPipelined(request.socket, response, exchange);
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
  private awaitPipelined(socket: Socket, response: ServerResponse, exchange: Exchange): void {
    const queued = this.pipelined.get(socket) ?? new Set();
    if (!this.pipelined.has(socket)) {
      this.pipelined.set(socket, queued);
      socket.once('close', () => queued.forEach((end) => end()));
    }
    const end = (): void => {
      if (queued.delete(end)) exchange.letGo();
    };
    queued.add(end);
    response.on('close', end);
  }
}
