import type { EventEmitter } from 'node:events';
import { WorkGroup } from '../../engine/work.js';
import { nextTurn } from '../../../../kit/src/system-clock.js';
import { connectionOf } from './socket-io.js';

/** What one client has asked for and not yet got. */
class Connection {
  /** Whether its events are still handled. */
  isHeard = true;
  /** Events from their arrival through their guards and, without interceptors, their handler. */
  readonly events = new WorkGroup();
  /** Replies on their way. One may be a subscription that never ends. */
  readonly replies = new WorkGroup();

  get isBusy(): boolean {
    return this.events.entries.size + this.replies.entries.size > 0;
  }

  /**
   * Behind an interceptor, a handler runs inside its reply, and nothing says whose it is. So an
   * open reply is awaited until all handlers are done, and all replies have had `lingerMs`.
   */
  async answered(allDone: () => Promise<void>): Promise<void> {
    if (!this.isBusy) return;
    await this.events.whenCurrentEnded();
    await nextTurn();
    if (this.replies.entries.size === 0) return;
    await Promise.race([this.replies.whenCurrentEnded(), allDone()]);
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

  /** A client's new events are handled until its running handlers finish. Then no more, or a chatty one would never leave. */
  async release(client: object, allDone: () => Promise<void>): Promise<void> {
    const connection = this.of(client);
    const answered = connection.answered(allDone).then(() => {
      connection.isHeard = false;
      return connection.answered(allDone);
    });
    // One that has left must become garbage, since that is how a handler that waits for its ack ends.
    const left = new Promise((resolve) => (client as EventEmitter).once('close', resolve));
    await Promise.race([answered, left]);
  }
}
