import type { Logger } from 'pino';
import type { Integration } from '../../kit/src/contract/built-in.js';

/** The class of nestjs-pino that hands out its logger. */
interface PinoLogger {
  readonly logger?: object;
  readonly setContext: unknown;
  readonly assign: unknown;
}

/** pino: its destination is flushed before the process ends. It ends its worker threads itself then. */
export const pino: Integration = {
  name: 'pino',
  setup(context) {
    context.each<Logger>({ has: ['bindings', 'child', 'levels', 'flush'] }, (logger) =>
      context.sink({
        name: 'pino',
        at: 'exit',
        flush: () =>
          new Promise<void>((resolve) => {
            logger.flush(resolve as () => void);
            // In older versions, it takes no callback.
            if (logger.flush.length === 0) resolve();
          }),
      }),
    );
    context.each<PinoLogger>({ has: ['assign', 'setContext', 'logger'] }, ({ logger }, label) => {
      if (logger) context.expose(logger, label);
    });
  },
};
