import { once } from 'node:events';
import type { Transform, Writable } from 'node:stream';
import type { Context, Integration } from '../contract/built-in.js';
import { sleep } from '../support/clock.js';

/** winston builds on an old copy of Node's streams, which shows this state only in private. */
interface Logger extends Transform {
  readonly transports: Writable[];
  readonly levels: unknown;
  readonly add: unknown;
  readonly _writableState: { ending: boolean };
}

const CHECK_EVERY_MS = 5;

/** Asks twice in a row, since a line may be between two buffers. */
async function until(isMet: () => boolean, signal: AbortSignal): Promise<void> {
  for (let count = 0; count < 2 && !signal.aborted; count = isMet() ? count + 1 : 0)
    await sleep(CHECK_EVERY_MS);
}

async function flush(logger: Logger, context: Context, signal: AbortSignal): Promise<void> {
  if (!logger._writableState.ending) {
    // Ending ends the transports at once, and they would refuse the lines that the logger still holds.
    const buffers = (): number[] => [
      logger.readableLength,
      ...[logger, ...logger.transports].map((one) => one.writableLength),
    ];
    await until(() => buffers().every((length) => !length), signal);
    const finished = once(logger, 'finish', { signal });
    logger.end();
    // A later line would throw into whoever logs it.
    context.wrap(
      logger,
      'write',
      () => (line: { message?: unknown }) => (console.error(line.message), true),
    );
    await finished;
  }
  // In some versions a file transport says that it has finished before its file has.
  await until(() => !process.getActiveResourcesInfo().includes('FSReqCallback'), signal);
}

/** winston: the last lines reach its transports before the process ends. */
export const winston: Integration = {
  name: 'winston',
  setup(context) {
    const roots = new WeakSet<object>();
    context.each<Logger>(
      { has: ['transports', 'levels', 'add', 'end'], needs: ['_writableState'] },
      (found) => {
        // A child logger inherits from its parent, and writes through it.
        let logger = found;
        while (!Object.hasOwn(logger, '_writableState'))
          logger = Reflect.getPrototypeOf(logger) as Logger;
        if (!roots.has(logger))
          context.sink({
            name: 'winston',
            at: 'exit',
            flush: (signal) => flush(logger, context, signal),
          });
        roots.add(logger);
      },
    );
  },
};
