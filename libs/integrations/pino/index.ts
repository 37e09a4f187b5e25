import { subscribe } from 'node:diagnostics_channel';
import type { Logger } from 'pino';
import type { Context, Integration } from '../../kit/src/contract/built-in.js';
import { atSymbol, prototypesOf } from '../../kit/src/objects.js';

/** pino announces each line here, with the logger that writes it. */
const LINE_CHANNEL = 'tracing:pino_asJson:start';

/** The class of nestjs-pino that hands out its logger. */
interface PinoLogger {
  readonly logger?: object;
  readonly setContext: unknown;
  readonly assign: unknown;
}

/** pino's own destination has `_writing`, and `pino.multistream()` has `streams`. */
interface Destination {
  readonly _writing?: boolean;
  readonly streams?: readonly { readonly stream: Destination }[];
}

/** A child logger inherits the destination of its parent. */
function destinationOf(logger: Logger): Destination | undefined {
  return [logger, ...prototypesOf(logger)]
    .map((one) => atSymbol<Destination>(one, 'pino.stream'))
    .find(Boolean);
}

function isWriting({ _writing, streams = [] }: Destination): boolean {
  return _writing === true || streams.some(({ stream }) => isWriting(stream));
}

function flush(logger: Logger): Promise<void> {
  return new Promise<void>((resolve) => {
    logger.flush(resolve as () => void);
    // In older versions, it takes no callback.
    if (logger.flush.length === 0) resolve();
  });
}

/**
 * With the default destination, a flush calls back at once. At the exit pino writes what is
 * queued, but drops the lines that a full pipe has just refused.
 */
function untilWritten(
  context: Context,
  destination: Destination,
  timeUp: AbortSignal,
): Promise<boolean> {
  return context.wait(() => timeUp.aborted || !isWriting(destination), {
    ms: Infinity,
    silent: true,
  });
}

/** pino: its destination is flushed before the process ends. It ends its worker threads itself then. */
export const pino: Integration = {
  name: 'pino',
  setup(context) {
    const destinations = new WeakSet<object>();
    const adopt = (logger: Logger): void => {
      const destination = destinationOf(logger) ?? (logger as Destination);
      if (destinations.has(destination)) return;
      destinations.add(destination);
      context.sink({
        name: 'pino',
        at: 'exit',
        flush: (signal) => flush(logger).then(() => untilWritten(context, destination, signal)),
      });
    };
    context.each<Logger>({ has: ['bindings', 'child', 'levels', 'flush'] }, adopt);
    context.each<PinoLogger>({ has: ['assign', 'setContext', 'logger'] }, ({ logger }, label) => {
      if (logger) context.expose(logger, label);
    });
    // This finds a logger that no provider holds. The subscription lasts as long as the process.
    context.atSignal(() => {
      if (context.state.endsProcess)
        subscribe(LINE_CHANNEL, (line) => adopt((line as { instance: Logger }).instance));
    });
  },
};
