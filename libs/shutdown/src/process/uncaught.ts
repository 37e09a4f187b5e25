import type { Patches } from '../../../kit/src/patches.js';

/**
 * Calls back for uncaught exceptions and unhandled rejections, in place of Node's crash. This
 * also keeps Sentry from exiting, which it does only as the sole listener.
 */
export function catchUncaught(
  patches: Patches,
  onError: (error: unknown, event: string) => void,
): void {
  for (const event of ['uncaughtException', 'unhandledRejection']) {
    const listener = (error: unknown): void => onError(error, event);
    // Last in line, so that an error tracker records the error first, as unhandled.
    process.on(event, listener);
    patches.onRestore(() => process.removeListener(event, listener));
  }
}

/** A closed terminal or log pipe would turn each line of the drain into another uncaught error. */
export function ignoreBrokenOutput(patches: Patches): void {
  for (const stream of [process.stdout, process.stderr]) {
    patches.listen(stream, 'error', () => undefined);
  }
}
