import type { Observable } from 'rxjs';
import type { Context } from '../../contract/built-in.js';
import { CLIENT_MEMBERS, type Client } from '../../nest/transports.js';
import { BROKER_ANSWER } from '../../support/amqp.js';
import { within } from '../../support/clock.js';
import type { AnyFunction } from '../../support/patches.js';
import type { Core } from '../server.js';
import { connectionOf, type Connection } from './connection.js';

/** Half of it is for the events, whose client may have yet to connect. */
const CLOSE_CAP_MS = 5_000;
/** Kafka's joins a group to connect, and waits for its open fetch to close. */
const KAFKA_CLOSE_CAP_MS = 15_000;

function adopt(client: Client, label: string, context: Context, core: Core): void {
  const name = `client ${label}`;
  const timeoutMs = 'subscribeToResponseOf' in client ? KAFKA_CLOSE_CAP_MS : CLOSE_CAP_MS;
  // No step waits for these but the close, so that a dead broker costs no more than its cap.
  const events = core.addWork();
  let hasEmittedInShutdown = false;

  /** Nest's `emit` is already under way, and to subscribe only listens. It drops an error that nobody hears. */
  const watch =
    (emit: AnyFunction): AnyFunction =>
    (pattern: unknown, ...rest: unknown[]): unknown => {
      const sending = emit(pattern, ...rest) as Observable<unknown>;
      if (!('connect' in Object(sending))) return sending;
      const unit = { name: typeof pattern === 'string' ? `the event ${pattern}` : 'an event' };
      const end = events.begin(unit);
      hasEmittedInShutdown ||= context.isStopping;
      const subscribe = sending.subscribe.bind(sending) as AnyFunction;
      let isHeard = false;
      subscribe({
        complete: () => end(),
        error(error: unknown) {
          end();
          if (!isHeard) context.fault(`${name}: ${unit.name}`, error);
        },
      });
      sending.subscribe = (...args: unknown[]) => ((isHeard = true), subscribe(...args) as never);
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
  // For a drain of the app's own, which closes it there and then.
  context.wrap(
    client,
    'close',
    () => () =>
      context.isStopping ? within(timeoutMs / 2, events.settled()).then(close) : byNest(),
  );
  context.resource({
    name,
    phase: 'connections',
    timeoutMs,
    waitsFor: BROKER_ANSWER,
    onlyIfAsked: true,
    owns: ['pubClient', 'subClient'].map((field) => [client, field]),
    replaces: ['close', ...hooks].map((method) => [client, method]),
    busy: () => events.pending(),
    close,
    cut() {
      events.group.abandon();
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
