import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { WorkGroup } from '../../engine/work.js';
import { Exchange } from './exchange.js';

const EXCHANGE = Symbol('nestjs-drain.exchange');

export type Request = IncomingMessage & { [EXCHANGE]?: Exchange | null };

/** Express gives each response a shape of its own, which a plain read would stop to learn. */
const isClosed = (response: ServerResponse): boolean => Reflect.get(response, 'closed');

/**
 * The requests in flight. The newest is registered only when the next arrives, or when anyone looks.
 * One that has ended by then costs no entry, listener, promise or property. bench/README.md says what that saves.
 */
export class Requests {
  private readonly pipelined = new WeakMap<Socket, Set<Exchange>>();
  private newest: Exchange | undefined = undefined;
  private newestRequest: Request | undefined = undefined;
  /** The promise of its route, and the framework's response that the route was given. */
  private pipeline: PromiseLike<unknown> | undefined = undefined;
  private reply: object | undefined = undefined;
  private hasResult = false;

  constructor(private readonly group: WorkGroup) {
    group.refresh = () => this.registerNewest();
  }

  values(): Exchange[] {
    this.registerNewest();
    return [...new Set(Array.from(this.group.entries, ({ unit }) => unit as Exchange))];
  }

  open(request: Request, response: ServerResponse, atOnce: boolean): Exchange {
    this.registerNewest();
    const exchange = new Exchange(this.group, request.method);
    exchange.response = response;
    this.newest = exchange;
    this.newestRequest = request;
    const isQueued = !response.socket;
    if (isQueued) this.awaitPipelined(request.socket, response, exchange);
    // Neither a queued response nor one of HTTP/2 shows afterwards that it has closed.
    if (atOnce || isQueued || request.httpVersionMajor === 2) this.registerNewest();
    else this.group.registerLater();
    return exchange;
  }

  /** Keeps a request, its handlers included, from being awaited. */
  ignore(request: Request): void {
    request[EXCHANGE] = null;
  }

  of(request: Request): Exchange | null {
    const known = request === this.newestRequest ? this.newest : request[EXCHANGE];
    return known === undefined
      ? (request[EXCHANGE] = new Exchange(this.group, request.method))
      : known;
  }

  enterRoute(exchange: Exchange, route: string, showsGuards: boolean): void {
    // What an earlier route or a close has left depends on the stage, which is about to change.
    if (
      exchange === this.newest &&
      (this.pipeline || (exchange.response && isClosed(exchange.response)))
    )
      this.registerNewest();
    exchange.enterRoute(route, showsGuards);
  }

  awaitPipeline(exchange: Exchange, promise: PromiseLike<unknown>, reply: object): void {
    if (exchange === this.newest && this.pipeline) this.registerNewest();
    if (exchange !== this.newest) return exchange.awaitPipeline(promise, reply);
    this.pipeline = promise;
    this.reply = reply;
  }

  /** Nest has a route's result, so all that is left of that route is its response. */
  noteResult(reply: object): void {
    this.hasResult ||= reply === this.reply;
  }

  registerNewest(): void {
    const { newest: exchange, newestRequest: request, pipeline, reply, hasResult } = this;
    if (!exchange || !request) return;
    this.newest = undefined;
    this.newestRequest = undefined;
    this.pipeline = undefined;
    this.reply = undefined;
    this.hasResult = false;
    const response = exchange.response as ServerResponse;
    const closed = isClosed(response);
    if (!hasResult || !closed) request[EXCHANGE] = exchange;
    if (pipeline && !hasResult) exchange.awaitPipeline(pipeline, reply);
    if (closed) return exchange.onResponseClose();
    exchange.awaitResponse();
    response.on('close', () => exchange.onResponseClose());
  }

  /** A response that waits behind another never emits `close` if the client hangs up. */
  private awaitPipelined(socket: Socket, response: ServerResponse, exchange: Exchange): void {
    const queued = this.pipelined.get(socket) ?? new Set();
    if (!this.pipelined.has(socket)) {
      this.pipelined.set(socket, queued);
      socket.once('close', () => queued.forEach((one) => one.onResponseClose()));
    }
    queued.add(exchange);
    response.on('close', () => queued.delete(exchange));
  }
}
