import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import { prototypesOf } from '../../nest/providers.js';
import { CLOSE_CAP_MS, type Host, type Integration } from '../../contract/integration.js';
import { cutConnections, dropErrorsAfterClose, type Closable } from './internals.js';

const KINDS = { Queue: 'queue', FlowProducer: 'flow producer', QueueEvents: 'queue events' };

/** BullMQ queues, flow producers and queue events close after all that could use them. */
export function bullmqQueues(host: Host): Integration {
  const finders: (() => Closable | undefined)[] = [];

  function closeLate(name: string, find: () => Closable | undefined): void {
    finders.push(find);
    host.add({
      name: `BullMQ ${name}`,
      priority: Phase.Connections,
      turn: Turn.BuiltIn,
      timeoutMs: CLOSE_CAP_MS,
      pending: () => ['an answer from Redis'],
      run: ({ signal }) => {
        const closable = find();
        if (closable) signal.onabort = () => cutConnections(closable);
        return closable?.close();
      },
    });
  }

  return {
    discover(providers) {
      for (const [className, kind] of Object.entries(KINDS)) {
        for (const closable of providers.instances<Closable & { waitUntilReady: unknown }>(
          className,
          'waitUntilReady',
        )) {
          // @nestjs/bullmq puts its hook on the instance. One on a subclass is the app's.
          if (Object.hasOwn(closable, 'onApplicationShutdown'))
            host.claimHook(closable, 'onApplicationShutdown');
          closeLate([kind, closable.name].join(' ').trim(), () => closable);
        }
      }

      type Listener = { queueEvents: Closable; _queueEvents?: Closable };
      for (const listener of providers.instances<Listener>('QueueEventsHost', 'queueEvents')) {
        const owner = prototypesOf(listener).find((one) =>
          Object.hasOwn(one, 'onApplicationShutdown'),
        );
        if (owner?.constructor.name === 'QueueEventsHost')
          host.claimHook(listener, 'onApplicationShutdown');
        // The public getter throws if the listener was never registered.
        closeLate(`queue events ${listener.constructor.name}`, () => listener._queueEvents);
      }
    },
    // Now, since a hook may close one itself.
    stop: () => finders.flatMap((find) => find() ?? []).forEach(dropErrorsAfterClose),
  };
}
