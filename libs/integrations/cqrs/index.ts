import type { Handlers, Integration } from '../../kit/src/contract/built-in.js';

const HANDLERS: Handlers = {
  byClassKey: {
    __eventsHandler__: 'handle',
    __commandHandler__: 'execute',
    __queryHandler__: 'execute',
  },
};

/** `@nestjs/cqrs`: each call of a handler is work. The bus never stops, since running work may still publish to it. */
export const cqrs: Integration = {
  name: 'cqrs',
  setup(context) {
    let isTracking = false;
    context.each<Record<string, unknown>>({ has: ['registerSagas', 'publishAll'] }, () => {
      if (!isTracking) context.source({ name: 'CQRS handlers', handlers: HANDLERS });
      isTracking = true;
    });
  },
};
