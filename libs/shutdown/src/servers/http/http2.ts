import type { Http2Session, ServerHttp2Session } from 'node:http2';
import { clock, CLOSE_CAP_MS, within } from '../../support/clock.js';

/** A client sends nothing back for less than this, the smallest window of flow control. */
const WINDOW_BYTES = 65_535;
/** A client that was answered longer ago is taken to have read it. It may be gone for good. */
const RECENT_MS = 5_000;

/**
 * The HTTP/2 sessions of a server. A response counts as sent once the kernel has it. But an HTTP/2
 * client talks while it reads, and the kernel drops what it holds when that reaches a closed
 * socket. So a session that may still be delivering is awaited until its client closes it.
 */
export class Sessions {
  private readonly open = new Map<Http2Session, { isLarge: boolean; answeredAt: number }>();
  private delivering: Http2Session[] = [];

  add(session: ServerHttp2Session): void {
    const state = { isLarge: false, answeredAt: 0 };
    this.open.set(session, state);
    session.once('close', () => this.open.delete(session));
    const noteAnswer = (): void => {
      state.answeredAt = clock.now();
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

  /** `since` is when the shutdown began. */
  async delivered(since: number): Promise<void> {
    this.delivering = [...this.open]
      .filter(([, { isLarge, answeredAt }]) => isLarge && answeredAt > since - RECENT_MS)
      .map(([session]) => session);
    const allClosed = (sessions: Iterable<Http2Session>): Promise<unknown> =>
      Promise.all([...sessions].map((one) => new Promise((resolve) => one.once('close', resolve))));
    await Promise.all([
      allClosed(this.delivering),
      within(CLOSE_CAP_MS, allClosed(this.open.keys())),
    ]);
  }
}
