import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';

/** Read at the start, since a terminal that has closed no longer says that it is one. */
const terminals = [0, 1, 2].filter(isatty);

export function isCtrlC(signal: string): boolean {
  return signal === 'SIGINT' && terminals.length > 0;
}

/**
 * For the `exit` event. Node 20 resets its terminal as it exits, and aborts or spins for ever if
 * that has closed (nodejs/node#51519). It skips a descriptor that is closed. Stock Nest dies of
 * its signal, and never gets there.
 */
export function dropClosedTerminal(): void {
  for (const descriptor of terminals) {
    try {
      if (!isatty(descriptor)) closeSync(descriptor);
    } catch {
      // The app has closed it.
    }
  }
}
