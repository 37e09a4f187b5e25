import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';

/** Makes the file's folder, and fails at boot, not at the exit, if it cannot be written. */
export function prepareFile(option: string, path: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory()) throw new Error('it is a folder');
    accessSync(existing ? path : dirname(path), constants.W_OK);
  } catch (cause) {
    throw new Error(
      `ShutdownModule: ${option} ${path} cannot be written (${(cause as Error).message}). ` +
        'Give the path of a file in a writable folder.',
      { cause },
    );
  }
}
