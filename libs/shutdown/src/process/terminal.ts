import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { isatty } from 'node:tty';

/** Read at the start, since a terminal that has closed no longer says that it is one. */
const terminals = [0, 1, 2].filter(isatty);

export function isCtrlC(signal: string): boolean {
  return signal === 'SIGINT' && terminals.length > 0;
}

/**
 * For the `exit` event: puts the null device in the place of a terminal that has closed. Node 20
 * would abort or spin as it resets that terminal (nodejs/node#51519), and pino would retry its
 * last write for ever. Stock Nest dies of its signal, and gets to neither. Any earlier, a file
 * that the app is opening could take the descriptor.
 */
export function dropClosedTerminal(): void {
  for (const descriptor of terminals.filter((terminal) => !isatty(terminal))) {
    try {
      closeSync(descriptor);
      // It gets the lowest free descriptor.
      openSync(devNull, 'r+');
    } catch {
      // The app has closed it.
    }
  }
}
