import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { log } from '../../support/log.js';
import type { AnyFunction } from '../../support/patches.js';
import { clock, nextTurn, within } from '../../support/clock.js';
import type { Exchange } from './requests.js';

const QUIET_MS = 2_000;
/** The work that has just ended may still have a last event on its way, as through Redis. */
const LAST_EVENT_MS = 200;
/** A client that has stopped reading never takes the end of its stream. */
const FLUSH_CAP_MS = 1_000;

interface Stream {
  readonly exchange: Exchange;
  readonly response: ServerResponse;
  readonly over: AbortController;
  lastWriteAt: number;
}

/** Headers that are passed to `writeHead` alone show only in the text that Node made of them. */
function isEventStream(response: ServerResponse): boolean {
  const sent: unknown = Reflect.get(response, '_header');
  const headers =
    typeof sent === 'string' ? sent : `content-type: ${String(response.getHeader('content-type'))}`;
  return /^content-type: text\/event-stream/im.test(headers);
}

/**
 * GET event streams in a shutdown. One may be an answer or a subscription that never ends, and
 * nothing says which. So it is not awaited as a request, and is ended once it seems to be over.
 */
export class EventStreams {
  private readonly open = new Map<Exchange, Stream>();
  private readonly flushing: Promise<unknown>[] = [];
  private endedWhileSending = 0;
  private endsAtOnce = false;

  get size(): number {
    return this.open.size;
  }

  /** Follows a request, since only its response shows whether it is a stream. */
  watch(exchange: Exchange): void {
    const { request, response } = exchange;
    if (request.method !== 'GET' || !response || response.writableEnded) return;
    const check = (): void => this.noteWrite(exchange, response);
    const methods = response as unknown as Record<string, AnyFunction>;
    for (const method of ['writeHead', 'write', 'end']) {
      const original = methods[method] as AnyFunction;
      methods[method] = (...args: unknown[]): unknown => {
        const result: unknown = original.apply(response, args);
        if (method === 'end') this.awaitAgain(exchange);
        else check();
        return result;
      };
    }
    response.once('close', () => this.awaitAgain(exchange));
    check();
  }

  /** Also ends each that begins later. */
  endAll(): void {
    this.endsAtOnce = true;
    this.open.forEach((stream) => this.end(stream));
  }

  /** Ends each stream once it is quiet, and at `latestAt` at the latest. */
  async endWhenQuiet(latestAt: number): Promise<void> {
    const earliestAt = clock.now() + LAST_EVENT_MS;
    const follow = async (stream: Stream): Promise<void> => {
      const over = once(stream.over.signal, 'abort');
      const leftMs = (): number =>
        Math.max(earliestAt, Math.min(stream.lastWriteAt + QUIET_MS, latestAt)) - clock.now();
      while (leftMs() > 0) if (await within(leftMs(), over)) return;
      this.end(stream);
    };
    await Promise.all([...this.open.values()].map(follow));
    this.endAll();
  }

  /** Gives the streams that were ended a moment to reach their clients, and counts them in the log. */
  async flush(): Promise<void> {
    if (this.flushing.length === 0) return;
    log.info(
      `Ended ${this.flushing.length} event stream(s), ${this.endedWhileSending} still sending. ` +
        'Their clients can reconnect.',
    );
    await within(FLUSH_CAP_MS, Promise.all(this.flushing));
  }

  private noteWrite(exchange: Exchange, response: ServerResponse): void {
    const known = this.open.get(exchange);
    if (known) return void (known.lastWriteAt = clock.now());
    if (!exchange.isAwaited || !exchange.isOpen || response.writableEnded) return;
    if (exchange.isTracked || !isEventStream(response)) return;
    const stream = { exchange, response, over: new AbortController(), lastWriteAt: clock.now() };
    this.open.set(exchange, stream);
    exchange.isAwaited = false;
    // Not in the middle of the write that showed what it is.
    if (this.endsAtOnce) void nextTurn().then(() => this.end(stream));
  }

  /** The app has ended it, or its client has left: what remains is a handler and a flush. */
  private awaitAgain(exchange: Exchange): void {
    if (this.remove(exchange)) exchange.isAwaited = true;
  }

  private remove(exchange: Exchange): boolean {
    this.open.get(exchange)?.over.abort();
    return this.open.delete(exchange);
  }

  /** Ends the connection too, so that Nest unsubscribes and the client reconnects. */
  private end({ exchange, response, lastWriteAt }: Stream): void {
    if (!this.remove(exchange)) return;
    if (clock.now() - lastWriteAt < QUIET_MS) this.endedWhileSending++;
    const { socket } = response;
    this.flushing.push(new Promise((resolve) => response.once('close', resolve)));
    response.end(() => exchange.request.httpVersionMajor === 1 && socket?.destroySoon());
    // The producer may write once more before it learns of the end, which would reset an HTTP/2 stream.
    response.write = () => true;
  }
}
