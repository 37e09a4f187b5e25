import type { Handlers, Integration } from '../../kit/src/contract/built-in.js';

const HANDLERS: Handlers = { methodKey: 'EVENT_LISTENER_METADATA' };

/** `@nestjs/event-emitter`: each call of an `@OnEvent` listener is work. The bus never stops, since running work may still publish to it. */
export const eventEmitter: Integration = {
  name: 'event-emitter',
  setup(context) {
    let isTracking = false;
    context.each<Record<string, unknown>>({ has: ['emitAsync', 'onAny'] }, () => {
      if (!isTracking) context.source({ name: 'event listeners', handlers: HANDLERS });
      isTracking = true;
    });
  },
};
