import type { Observable } from 'rxjs';
import type { Context } from '../../../../kit/src/contract/built-in.js';
import { FLUSH_MS } from '../../../../kit/src/limits.js';
import { namesOf, WorkGroup } from '../../engine/work.js';
import { CLIENT_MEMBERS, type Client } from '../../nest/transports.js';
import { BROKER_ANSWER } from '../../../../kit/src/amqp.js';
import type { AnyFunction } from '../../../../kit/src/patches.js';
import type { Core } from '../server.js';
import { connectionOf, type Connection } from './connection.js';

function adopt(client: Client, label: string, context: Context, core: Core): void {
  const name = `client ${label}`;
  // Kafka's client joins a group to connect, and waits for its open fetch to close.
  const closeMs = 'subscribeToResponseOf' in client ? 3 * FLUSH_MS : FLUSH_MS;
  const events = new WorkGroup();
  let hasEmittedInShutdown = false;

  /** Nest's `emit` is already under way, and to subscribe only listens. It drops an error that nobody hears. */
  const watch =
    (emit: AnyFunction): AnyFunction =>
    (pattern: unknown, ...rest: unknown[]): unknown => {
      const sending = emit(pattern, ...rest) as Observable<unknown>;
      if (!('connect' in Object(sending))) return sending;
      const unit = { name: typeof pattern === 'string' ? `the event ${pattern}` : 'an event' };
      const entry = events.begin(unit);
      hasEmittedInShutdown ||= context.isStopping;
      const subscribe = sending.subscribe.bind(sending) as AnyFunction;
      let isHeard = false;
      subscribe({
        complete: () => entry.end(),
        error(error: unknown) {
          entry.end();
          if (!isHeard) context.fault(`${name}: ${unit.name}`, error);
        },
      });
      sending.subscribe = (...args: unknown[]) => {
        isHeard = true;
        return subscribe(...args) as never;
      };
      return sending;
    };
  context.wrap(client, 'emit', watch);
  if (client.emitBatch) context.wrap(client, 'emitBatch', watch);

  const hooks = client.onApplicationShutdown === client.close ? ['onApplicationShutdown'] : [];
  const byNest = client.close.bind(client);
  let connection: Connection | undefined;
  const close = (): Promise<unknown> =>
    (connection = connectionOf(client, core.patches)).close(byNest).catch((error: unknown) => {
      if (!hasEmittedInShutdown) throw error;
      // NATS takes an event at once, and says only now that it never left.
      context.fault(name, error);
    });
  // For a drain of the app's own, which closes it there and then, and may not await that.
  context.wrap(client, 'close', () => () => {
    if (!context.isStopping) return byNest();
    const unit = { name: `The events of ${name}` };
    const ms = core.state.ending === 'deploy' ? Infinity : closeMs / 2;
    const sent = core.wait(events.whenCurrentEnded(), { ...unit, ms });
    core.work.tracked.trackUntil(unit, sent);
    return sent.then(close);
  });
  // NATS takes an event at once. If nobody has closed the client, only a flush shows that it has left.
  context.sink({
    name,
    at: 'report',
    waitsFor: BROKER_ANSWER,
    flush: () => hasEmittedInShutdown && !connection && client.natsClient?.flush?.(),
  });
  context.resource({
    name,
    phase: 'connections',
    closeMs,
    waitsFor: BROKER_ANSWER,
    closedByApp: true,
    owns: ['pubClient', 'subClient'].map((field) => [client, field]),
    replaces: ['close', ...hooks].map((method) => [client, method]),
    busy: () => namesOf(events.entries),
    close,
    cut() {
      [...events.entries].forEach((entry) => entry.end());
      (connection ?? connectionOf(client, core.patches)).cut();
    },
  });
}

/** Every `ClientProxy` serves all hooks, and sends its events before it closes. */
export function drainClients(context: Context, core: Core): void {
  context.each<Client>({ has: CLIENT_MEMBERS }, (client, label) =>
    adopt(client, label, context, core),
  );
}
