import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { clearTimeout, setTimeout } from 'node:timers';
import { Entry, type WorkGroup } from '../../engine/ledger.js';
import type { AnyFunction } from '../../support/patches.js';

const EXCHANGE = Symbol('nestjs-drain.exchange');
/** Middleware with a callback shows no end but the next stage, and may never get there once its client has left. */
const MIDDLEWARE_CAP_MS = 5_000;

export type Request = IncomingMessage & { [EXCHANGE]?: Exchange | null };

/** One request. It is in flight until its response is flushed and its handlers have returned. */
export class Exchange extends Entry {
  /** Whether its route has `@Tracked()`, so that even a GET event stream is awaited to its end. */
  isTracked = false;
  private route: string | undefined = undefined;
  private holds = 0;
  private awaited = true;
  private onRoute: (() => void) | undefined = undefined;

  constructor(
    private readonly group: WorkGroup,
    readonly request: Request,
    /** Missing for a request that bypassed the server, as Fastify's `inject()` does. */
    readonly response?: ServerResponse,
  ) {
    super();
  }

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
    if (awaited !== this.awaited && this.holds > 0) this.group[awaited ? 'add' : 'end'](this);
    this.awaited = awaited;
  }

  enterRoute(route: string): void {
    this.route = route;
    this.onRoute?.();
  }

  hold(): void {
    if (this.holds++ === 0 && this.awaited) this.group.add(this);
  }

  letGo(): void {
    if (--this.holds > 0) return;
    // Nest turns a handler's error into an answer, so the status is all that shows of it.
    if (this.awaited) this.group.end(this, (this.response?.statusCode ?? 0) >= 500);
    // Nest keeps a request past the quick garbage collections. Let it not keep this too.
    this.request[EXCHANGE] = undefined;
  }

  /** A request whose client hung up in middleware is still on its way to a route, or to an answer. */
  onResponseClose(response: ServerResponse): void {
    if (this.route !== undefined || response.headersSent || !this.request.complete)
      return this.letGo();
    const arrive = (): void => {
      if (!this.onRoute) return;
      this.onRoute = undefined;
      clearTimeout(timer);
      this.letGo();
    };
    const timer = setTimeout(arrive, MIDDLEWARE_CAP_MS).unref();
    const end = response.end.bind(response) as AnyFunction;
    this.onRoute = arrive;
    response.end = (...args: unknown[]) => (arrive(), end(...args) as ServerResponse);
  }
}

function onResponseClose(this: ServerResponse<Request>): void {
  this.req[EXCHANGE]?.onResponseClose(this);
}

/** The requests in flight. */
export class Requests {
  private readonly pipelined = new WeakMap<Socket, Set<() => void>>();

  constructor(private readonly group: WorkGroup) {}

  get size(): number {
    return this.group.awaited.size + this.group.overrun.size;
  }

  values(): Exchange[] {
    return [...this.group.awaited] as Exchange[];
  }

  open(request: Request, response: ServerResponse): Exchange {
    const exchange = (request[EXCHANGE] = new Exchange(this.group, request, response));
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
    return known === undefined ? new Exchange(this.group, request) : known;
  }

  /** A response that waits behind another never emits `close` if the client hangs up. */
  private awaitPipelined(socket: Socket, response: ServerResponse, exchange: Exchange): void {
    const queued = this.pipelined.get(socket) ?? new Set();
    if (!this.pipelined.has(socket)) {
      this.pipelined.set(socket, queued);
      socket.once('close', () => queued.forEach((end) => end()));
    }
    const end = (): void => {
      if (queued.delete(end)) exchange.onResponseClose(response);
    };
    queued.add(end);
    response.on('close', end);
  }
}
