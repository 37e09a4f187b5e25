import type { Http2Session, ServerHttp2Session } from 'node:http2';
import { GOODBYE_MS } from '../../../../kit/src/limits.js';
import type { Core } from '../server.js';

/** A client that was answered this long before the signal is taken to have read it. It may be gone for good. */
const READS_WITHIN_MS = 5_000;
/** A client sends nothing back for less than this, the smallest window of flow control. */
const WINDOW_BYTES = 65_535;

/**
 * The HTTP/2 sessions of a server. A response counts as sent once the kernel has it. But an HTTP/2
 * client talks while it reads, and the kernel drops what it holds when that reaches a closed
 * socket. So a session that may still be delivering is awaited until its client closes it.
 */
export class Sessions {
  private readonly open = new Map<Http2Session, { isLarge: boolean; answeredAt: number }>();
  private delivering: Http2Session[] = [];

  constructor(private readonly core: Core) {}

  get size(): number {
    return this.open.size;
  }

  add(session: ServerHttp2Session): void {
    const state = { isLarge: false, answeredAt: 0 };
    this.open.set(session, state);
    session.once('close', () => this.open.delete(session));
    const noteAnswer = (): void => {
      state.answeredAt = this.core.clock.now();
      // A session that has closed after its last stream no longer shows its socket.
      state.isLarge ||= (session.socket?.bytesWritten ?? Infinity) > WINDOW_BYTES;
    };
    session.on('stream', (stream) => stream.once('finish', noteAnswer));
  }

  pending(): string[] {
    return this.delivering
      .filter((session) => this.open.has(session))
      .map(() => 'an HTTP/2 client that is still reading');
  }

  goAway(): void {
    this.open.forEach((_state, session) => session.close());
  }

  async delivered(): Promise<void> {
    if (this.open.size === 0) return;
    const { clock, elapsedMs, wait } = this.core;
    const since = clock.now() - elapsedMs - READS_WITHIN_MS;
    this.delivering = [...this.open]
      .filter(([, { isLarge, answeredAt }]) => isLarge && answeredAt > since)
      .map(([session]) => session);
    const allClosed = (sessions: Iterable<Http2Session>): Promise<unknown> =>
      Promise.all([...sessions].map((one) => new Promise((resolve) => one.once('close', resolve))));
    await Promise.all([
      allClosed(this.delivering),
      // The others have nothing left to read.
      wait(allClosed(this.open.keys()), { ms: GOODBYE_MS, silent: true }),
    ]);
  }
}
