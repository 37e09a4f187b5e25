import type { EventEmitter } from 'node:events';
import { GOODBYE_MS } from '../../../kit/src/limits.js';
import type { Wait } from '../../../kit/src/wait.js';

/** Gives a connection a moment to close, and then cuts it. Its work is over, so that loses nothing. */
export async function closeOrCut(
  wait: Wait,
  connection: EventEmitter,
  close: () => void,
  cut: () => void,
): Promise<void> {
  const closed = new Promise((resolve) => connection.once('close', resolve));
  close();
  if (!(await wait(closed, { ms: GOODBYE_MS, silent: true }))) cut();
}
