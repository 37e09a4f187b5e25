import { Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { warnMissingSeam } from '../support/log.js';
import type { Host, Integration } from '../contract/integration.js';

type Envelope = [header: unknown, items: [header: { type?: string }, payload: unknown][]];

interface Transport {
  send(envelope: Envelope): PromiseLike<{ statusCode?: number }>;
}

interface Client {
  flush(timeoutMs: number): PromiseLike<boolean>;
  getTransport(): Transport | undefined;
}

interface Scope {
  getClient(): Client | undefined;
  captureException(error: unknown): unknown;
}

interface Carrier {
  acs?: { getCurrentScope(): Scope };
  defaultCurrentScope?: Scope;
}

const FLUSH = 'Sentry flush';
const FLUSH_CAP_MS = 5_000;

/**
 * The scopes of the SDKs that the app initialised, from the global in which each copy keeps its
 * state. Importing the SDK could load a second copy, with nothing in it to flush.
 */
function findScopes(): Scope[] {
  const { __SENTRY__: byVersion } = globalThis as { __SENTRY__?: Record<string, Carrier> };
  if (byVersion && !('version' in byVersion)) warnMissingSeam('__SENTRY__.version');
  return Object.values(byVersion ?? {})
    .flatMap((carrier) => carrier.acs?.getCurrentScope() ?? carrier.defaultCurrentScope ?? [])
    .filter((scope) => scope.getClient()?.getTransport());
}

/** Sentry: reports failed drains, and flushes. It never closes, which would drop later events. */
export function sentry(host: Host): Integration {
  let isPlanned = false;
  let capturedSinceFlush = false;
  let undelivered = 0;

  /** `flush()` is true even when a delivery failed, so the transport is watched. */
  function countFailures(transport: Transport): void {
    host.patches.wrap(transport, 'send', (send) => (envelope) => {
      const sending = send(envelope);
      if (envelope[1].some(([{ type }]) => type === 'event')) {
        sending.then(
          ({ statusCode = 200 } = {}) => statusCode >= 400 && undelivered++,
          () => undelivered++,
        );
      }
      return sending;
    });
  }

  async function flush({ budgetMs }: { budgetMs: number }): Promise<void> {
    capturedSinceFlush = false;
    // A timeout of 0 means none. The drain's own timer comes first, as Sentry's can run double.
    const timeoutMs = Math.ceil(budgetMs) + 100;
    await Promise.all(findScopes().map(async (scope) => scope.getClient()?.flush(timeoutMs)));
    const lost = undelivered;
    undelivered = 0;
    if (lost > 0) throw new Error(`Sentry refused or never got ${lost} of this shutdown's events`);
  }

  function plan(): void {
    if (isPlanned || findScopes().length === 0) return;
    isPlanned = true;
    host.add({
      name: FLUSH,
      priority: Phase.Telemetry,
      turn: Turn.Last,
      timeoutMs: FLUSH_CAP_MS,
      pending: () => ['an answer from Sentry'],
      run: flush,
    });
  }

  return {
    discover: plan,
    stop() {
      plan();
      for (const scope of findScopes())
        countFailures(scope.getClient()?.getTransport() as Transport);
    },
    capture(error, drain) {
      // The flush's own failure is no news that Sentry could be told.
      if (drain === FLUSH) return;
      capturedSinceFlush = true;
      for (const scope of findScopes()) scope.captureException(error);
    },
    afterSteps: () =>
      isPlanned && capturedSinceFlush ? { name: 'Sentry second flush', run: flush } : undefined,
  };
}
