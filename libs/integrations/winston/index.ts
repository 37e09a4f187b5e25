import { once } from 'node:events';
import type { Transform, Writable } from 'node:stream';
import type { Context, Integration } from '../../kit/src/contract/built-in.js';
import { FLUSH_MS } from '../../kit/src/limits.js';

/** winston builds on an old copy of Node's streams, which shows this state only in private. */
interface Logger extends Transform {
  readonly transports: Writable[];
  readonly levels: unknown;
  readonly add: unknown;
  readonly _writableState: { ending: boolean };
}

interface HttpTransport {
  readonly auth: unknown;
  readonly path: string;
  /** Private, in batch mode. */
  readonly batchOptions: unknown[];
  _doBatchRequest(done: (error: Error | null) => void, auth: unknown, path: string): void;
}

/** Asks twice in a row, since a line may be between two buffers. The sink's own cap reports a timeout. */
function until(isMet: () => boolean, context: Context): Promise<unknown> {
  let count = 0;
  const isMetTwice = (): boolean => {
    count = isMet() ? count + 1 : 0;
    return count === 2;
  };
  return context.wait(isMetTwice, {
    ms: FLUSH_MS,
    silent: true,
  });
}

/** The Http transport keeps a batch of its own, and finishes without waiting for its requests. */
async function sendBatches(logger: Logger): Promise<void> {
  const sent = (logger.transports as Partial<HttpTransport>[]).map(
    (transport) =>
      new Promise<void>((resolve, reject) => {
        if (!transport.batchOptions?.length) return resolve();
        const done = (error: Error | null): void => (error ? reject(error) : resolve());
        transport._doBatchRequest?.(done, transport.auth, transport.path ?? '');
      }),
  );
  await Promise.all(sent);
}

async function flush(
  logger: Logger,
  context: Context,
  signal: AbortSignal,
  isLast: boolean,
): Promise<void> {
  // One that has been closed has no transport, and never empties its buffer.
  if (!logger._writableState.ending && logger.transports.length > 0) {
    // Ending ends the transports at once, and they would refuse the lines that the logger still holds.
    const buffers = (): number[] => [
      logger.readableLength,
      ...[logger, ...logger.transports].map((one) => one.writableLength),
    ];
    await until(() => buffers().every((length) => !length), context);
    await sendBatches(logger);
    if (isLast) {
      const finished = once(logger, 'finish', { signal });
      logger.end();
      // A later line would throw into whoever logs it, up to the listeners of the exit. So this is never undone.
      logger.write = (line: { message?: unknown }) => {
        console.error(line.message);
        return true;
      };
      await finished;
    }
  }
  // In some versions a file transport says that it has finished before its file has.
  await until(() => !process.getActiveResourcesInfo().includes('FSReqCallback'), context);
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
            flush: (signal, _report, isLast) => flush(logger, context, signal, isLast),
          });
        roots.add(logger);
      },
    );
  },
};
