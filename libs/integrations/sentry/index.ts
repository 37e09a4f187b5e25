import type { NodeClient } from '@sentry/nestjs';
import type { Context, Integration } from '../../kit/src/contract/built-in.js';
import { FLUSH_MS } from '../../kit/src/limits.js';
import { INTERRUPTION } from '../../kit/src/job-symbols.js';
import { warnMissing } from '../../kit/src/log.js';

type Envelope = [header: unknown, items: [header: { type?: string }, payload: unknown][]];

interface Transport {
  send(envelope: Envelope): PromiseLike<{ statusCode?: number } | undefined>;
}

interface Client extends Pick<NodeClient, 'flush'> {
  getTransport(): Transport | undefined;
  recordDroppedEvent(reason: string, category: string, ...rest: unknown[]): void;
  getOptions(): { transport?: () => unknown };
  addEventProcessor(
    process: (event: object, hint: { originalException?: unknown }) => object | null,
  ): void;
}

interface Scope {
  getClient(): Client | undefined;
  captureException(error: unknown): unknown;
}

interface Carrier {
  acs?: { getCurrentScope(): Scope };
  defaultCurrentScope?: Scope;
}

/**
 * The scopes of the SDKs that the app initialised, from the global in which each copy keeps its
 * state. Importing the SDK could load a second copy, with nothing in it to flush.
 */
function findScopes(): Scope[] {
  const { __SENTRY__: byVersion } = globalThis as { __SENTRY__?: Record<string, Carrier> };
  return Object.values(byVersion ?? {})
    .flatMap((carrier) => carrier.acs?.getCurrentScope() ?? carrier.defaultCurrentScope ?? [])
    .filter((scope) => scope.getClient()?.getTransport());
}

function isInterruption(error: unknown, depth = 0): boolean {
  const thrown = Object(error) as Error;
  return (
    INTERRUPTION in thrown ||
    (depth < 5 && 'cause' in thrown && isInterruption(thrown.cause, depth + 1))
  );
}

function adopt(context: Context, client: Client): void {
  // Sentry captures all that a job's processor throws, and handing a job back is no error.
  client.addEventProcessor((event, hint) =>
    isInterruption(hint.originalException) ? null : event,
  );

  // `flush()` is true even when a delivery failed. Sentry's own transport gives no status for an
  // event that it dropped, for a rate limit or a full buffer. One of the app's need never give any.
  const statusIfNone = client.getOptions().transport?.name.includes('NodeTransport') ? 429 : 200;
  let undelivered = 0;
  context.wrap(client.getTransport() as Transport, 'send', (send) => (envelope) => {
    const sending = send(envelope);
    if (context.isStopping && envelope[1].some(([{ type }]) => type === 'event')) {
      sending.then(
        (answer) => (answer?.statusCode ?? statusIfNone) >= 400 && undelivered++,
        () => undelivered++,
      );
    }
    return sending;
  });
  // Newer clients have a buffer of their own, before the transport. A message's category is "unknown".
  context.wrap(client, 'recordDroppedEvent', (record) => (reason, category, ...rest) => {
    const isEvent = category === 'error' || category === 'unknown';
    if (context.isStopping && isEvent && reason === 'queue_overflow') undelivered++;
    record(reason, category, ...rest);
  });

  context.sink({
    name: 'Sentry flush',
    waitsFor: 'an answer from Sentry',
    onFault: (_name, error) =>
      findScopes()
        .find((scope) => scope.getClient() === client)
        ?.captureException(error),
    async flush() {
      // Just over the drain's own cap, which must come first. Sentry takes 0 to mean no timeout.
      await client.flush(FLUSH_MS + 100);
      const lost = undelivered;
      undelivered = 0;
      if (lost > 0)
        throw new Error(`Sentry dropped, refused or never got ${lost} of this shutdown's events`);
    },
  });
}

/** Sentry: reports failed drains, and flushes. It never closes, which would drop later events. */
export const sentry: Integration = {
  name: 'sentry',
  setup(context) {
    const { __SENTRY__: state } = globalThis as { __SENTRY__?: object };
    if (state && !('version' in state)) warnMissing('__SENTRY__.version');
    const clients = (): Client[] => findScopes().map((scope) => scope.getClient() as Client);
    context.each<Client>({ has: ['flush'], in: clients }, (client) => adopt(context, client));
  },
};

/** The flush waits for these itself. */
export const isSentryRequest = ({ path }: { path: string }): boolean =>
  /\/api\/\d+\/envelope\//.test(path);
