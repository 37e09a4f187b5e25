import type { EventEmitter } from 'node:events';
import { within } from '../../engine/clock.js';
import { clock } from '../../lifecycle/system-clock.js';
import { CLOSE_CAP_MS } from '../integration.js';
import type { RedisClient } from '../redis-client.js';

/** A Socket.io or `ws` server, as the shutdown needs it. */
export interface SocketServer {
  refuseHandshakes(): void;
  /** Closes this instance's clients in a way that makes them reconnect. */
  dropClients(): Promise<void>;
  /** The connections through which it reaches other instances. */
  readonly redisClients?: () => RedisClient[];
}

/** Gives the connections a moment to close, and then calls `cut` for those that have not. */
export async function closeOrCut<T extends EventEmitter>(
  connections: readonly T[],
  close: (connection: T) => void,
  cut: (connection: T) => void,
): Promise<void> {
  const open = new Set(connections);
  const closing = connections.map(async (connection) => {
    const closed = new Promise((resolve) => connection.once('close', resolve));
    close(connection);
    await closed;
    open.delete(connection);
  });
  await within(clock, CLOSE_CAP_MS, Promise.all(closing));
  open.forEach(cut);
}
