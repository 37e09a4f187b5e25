import type { ServerResponse } from 'node:http';
import { GOODBYE_MS } from '../../../../kit/src/limits.js';
import { log } from '../../../../kit/src/log.js';
import type { AnyFunction } from '../../../../kit/src/patches.js';
import type { Core } from '../server.js';
import type { Exchange } from './exchange.js';

/** The work that has just ended may still have a last event on its way, as through Redis. */
const LAST_EVENT_MS = 1_000;

interface Stream {
  readonly response: ServerResponse;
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

  constructor(private readonly core: Core) {}

  get size(): number {
    return this.open.size;
  }

  /** Watches a request, since only its response shows whether it is a stream. */
  watch(exchange: Exchange): void {
    const { response } = exchange;
    if (response?.req.method !== 'GET' || response.writableEnded) return;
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

  /** Waits until each has ended or has been silent for `lingerMs`, and for `ms` at most. */
  async untilQuiet(ms: number): Promise<void> {
    if (this.open.size === 0) return;
    const { clock, work, wait } = this.core;
    work.startLingering();
    const earliestAt = clock.now() + Math.min(LAST_EVENT_MS, work.lingerMs);
    const latestAt = clock.now() + ms;
    const isOver = (stream: Stream): boolean =>
      clock.now() >= earliestAt && (clock.now() >= latestAt || this.isQuiet(stream));
    // `endAll` counts those that are left.
    await wait(() => [...this.open.values()].every(isOver), {
      ms: Math.max(ms, LAST_EVENT_MS),
      silent: true,
    });
  }

  /** Ends each with its connection, so that Nest unsubscribes and the client reconnects. */
  async endAll(): Promise<void> {
    const streams = [...this.open.values()];
    if (streams.length === 0) return;
    this.open.clear();
    const sending = streams.filter((stream) => !this.isQuiet(stream)).length;
    log.info(
      `Ended ${streams.length} event stream(s), ${sending} still sending. Their clients can reconnect.`,
    );
    const closed = streams.map(({ response }) => {
      const { socket, req: request } = response;
      response.end(() => request.httpVersionMajor === 1 && socket?.destroySoon());
      // The producer may write once more before it learns of the end, which would reset an HTTP/2 stream.
      response.write = () => true;
      return new Promise((resolve) => response.once('close', resolve));
    });
    // A client that has stopped reading never takes the end of its stream.
    await this.core.wait(Promise.all(closed), { ms: GOODBYE_MS, silent: true });
  }

  private isQuiet({ lastWriteAt }: Stream): boolean {
    return this.core.clock.now() - lastWriteAt >= this.core.work.lingerMs;
  }

  private noteWrite(exchange: Exchange, response: ServerResponse): void {
    const lastWriteAt = this.core.clock.now();
    const known = this.open.get(exchange);
    if (known) return void (known.lastWriteAt = lastWriteAt);
    if (exchange.isEventStream || !exchange.response || response.writableEnded) return;
    if (exchange.isTracked || !isEventStream(response)) return;
    this.open.set(exchange, { response, lastWriteAt });
    exchange.setEventStream(true);
  }

  /** The app has ended it, or its client has left: what remains is a handler and a flush. */
  private awaitAgain(exchange: Exchange): void {
    if (this.open.delete(exchange)) exchange.setEventStream(false);
  }
}
