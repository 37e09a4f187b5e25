import type { EventEmitter } from 'node:events';
import { CLOSE_CAP_MS, within } from '../support/clock.js';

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
  await within(CLOSE_CAP_MS, Promise.all(closing));
  open.forEach(cut);
}
