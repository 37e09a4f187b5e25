// Tested with @nestjs/event-emitter 3.1 and 12, and @nestjs/cqrs 11.
import type { Handlers, Integration } from '../contract/built-in.js';

/** A bus inside the app. It never stops, since running work may still publish to it. */
interface Bus extends Handlers {
  readonly name: string;
  readonly title: string;
  /** Members of the bus itself, which show that the library is in use. */
  readonly has: readonly string[];
}

const BUSES: readonly Bus[] = [
  {
    name: 'event-emitter',
    title: 'event listeners',
    has: ['emitAsync', 'onAny'],
    methodKey: 'EVENT_LISTENER_METADATA',
  },
  {
    name: 'cqrs',
    title: 'CQRS handlers',
    has: ['registerSagas', 'publishAll'],
    byClassKey: {
      __eventsHandler__: 'handle',
      __commandHandler__: 'execute',
      __queryHandler__: 'execute',
    },
  },
];

/** `@nestjs/event-emitter` and `@nestjs/cqrs`: each call of a handler is work. */
export const eventBuses: readonly Integration[] = BUSES.map(
  ({ name, title, has, ...handlers }) => ({
    name,
    setup(context) {
      let isTracking = false;
      context.each<Record<string, unknown>>({ has }, () => {
        if (!isTracking) context.source({ name: title, handlers });
        isTracking = true;
      });
    },
  }),
);
