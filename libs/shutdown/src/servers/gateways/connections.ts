import { CLOSE_CAP_MS, nextTurn, within } from '../../support/clock.js';
import { connectionOf } from './socket-io.js';

/** What one client has asked for and not yet got. */
class Connection {
  /** Whether its events are still dispatched. */
  isHeard = true;
  /** Events from their arrival through their guards and, without interceptors, their handler. */
  readonly events = new Set<Promise<unknown>>();
  /** Replies on their way. One may be a subscription that never ends. */
  readonly replies = new Set<Promise<unknown>>();

  /** Returns a function to call at the end. */
  hold(set: Set<Promise<unknown>>): () => void {
    let end!: () => void;
    const held = new Promise<void>((resolve) => (end = resolve));
    set.add(held);
    return () => {
      set.delete(held);
      end();
    };
  }

  /**
   * Behind an interceptor, a handler runs inside its reply, and nothing says whose it is. So an
   * open reply is awaited until all handlers are done, and then only for a moment.
   */
  async answered(allHandlersDone: () => Promise<void>): Promise<void> {
    if (this.events.size + this.replies.size === 0) return;
    await Promise.all(this.events);
    await nextTurn();
    if (this.replies.size === 0) return;
    const sent = Promise.all(this.replies);
    await Promise.race([sent, allHandlersDone().then(() => within(CLOSE_CAP_MS, sent))]);
    this.replies.clear();
    await nextTurn();
  }
}

/** The connections of all gateways, so that each can leave as soon as its own handlers are done. */
export class Connections {
  private readonly all = new WeakMap<object, Connection>();

  of(client: object): Connection {
    const key = connectionOf(client);
    if (!this.all.has(key)) this.all.set(key, new Connection());
    return this.all.get(key) as Connection;
  }

  /** A client is heard while its running handlers finish. Then no more, or a chatty one would never leave. */
  async release(client: object, allHandlersDone: () => Promise<void>): Promise<void> {
    const connection = this.of(client);
    await connection.answered(allHandlersDone);
    connection.isHeard = false;
    await connection.answered(allHandlersDone);
  }
}
