// The whole sequence of a shutdown. Servers, integrations and the core fill these slots.
//
// At the signal, readiness fails, `stopSignal` aborts, and workers and schedules stop.
// Then comes the delay, and then the steps.
import type { Place } from '../engine/drain.js';
import { FLUSH_MS } from '../../../kit/src/limits.js';
import { Phase } from '../../../kit/src/contract/phase.js';

/** In running order. What shares a slot runs together, and an empty slot takes no time. */
const STEPS = {
  /** A signal during the boot waits for the init hooks. */
  init: 0,
  /** Ports close or answer 503, handshakes are refused, and transports stop. */
  intake: Phase.Intake,
  requests: Phase.Http,
  /** The transports of a hybrid app stop, now that no request can call them. */
  afterRequests: Phase.Http,
  /** Jobs, ticks, messages, listeners and tracked calls. */
  work: Phase.Jobs,
  /** Socket handlers and event streams. */
  socketWork: Phase.Sockets,
  /** If clients stay for a goodbye, their last handlers. */
  lastEvents: Phase.Sockets,
  /** A gateway's own first two hooks, which may say goodbye. */
  gatewayHooks: Phase.Sockets,
  dropSockets: Phase.Sockets,
  /** Those that stayed open for a 503 or a long poll, and a transport that only its close can stop. */
  closePorts: Phase.Sockets,
  /** All work again, now that socket clients can bring no more. */
  lastWork: Phase.Sockets,
  /** Provider calls, until each is `lingerMs` old, since a hook may close what they need. */
  youngCalls: Phase.Sockets,
  /** The last work may have made a worker, or a client that a hook is about to close. */
  lastSearch: Phase.Sockets,
  /** What the app's own drains have started. */
  beforeHooks: Phase.Services,
  /** `onModuleDestroy` and `beforeApplicationShutdown`. */
  firstHooks: Phase.Services,
  /** What open connections have brought during those hooks. */
  lastAnswers: Phase.Services,
  /** If work has overrun and needs its connection, the next two slots move to their late twins. */
  keepConnections: Phase.Services,
  /** Transports, event streams and HTTP connections close. */
  disconnect: Phase.Services,
  /** Nest's own dispose. */
  dispose: Phase.Services,
  /** `onApplicationShutdown`. */
  lastHooks: Phase.Services,
  /** Work that overran, provider calls and outgoing work, while the app still has its lease. */
  afterHooks: Phase.Cluster,
  /** The same again, if a drain of the app's own has run since. */
  beforeConnections: Phase.Connections,
  lateDisconnect: Phase.Connections,
  lateDispose: Phase.Connections,
  /** Upgraded connections that no gateway owns. A provider call may have been about to answer on one. */
  lastSockets: Phase.Connections,
  /** Queues, Redis clients and broker clients. */
  connections: Phase.Connections,
  telemetry: Phase.Telemetry,
  /** Work that the last drains have started. */
  beforeDatabase: Phase.Database,
  database: Phase.Database,
};

/**
 * After the steps, in this order, with their caps. Then the report is written. If the process is to
 * end, `process/ending.ts` goes on: the summary, the loggers, the requeue of what still runs, the exit.
 */
export const CLOSING = {
  /** OpenTelemetry's, which are made from the report. */
  spans: FLUSH_MS,
  /** Each sink that has heard of a fault since its first flush is flushed again. */
  secondFlushes: 1_000,
  onReport: 5_000,
  /** If the process is ending, the requests and child processes that began after the last wait for those. */
  lateOutgoing: Infinity,
  /** If the process is ending, the last users of the stores that nobody has closed. Those stay open. */
  unclosedStores: Infinity,
};

/** `app` is for the app's own drains, each of which has a priority of its own. */
export type Slot = keyof typeof STEPS | 'app';

/** At one priority, the app's own drains run after the built-in slots, and before only these. */
const AFTER_APP_DRAINS: Slot[] = ['telemetry', 'database'];
const TURNS: Slot[] = [
  ...(Object.keys(STEPS) as Slot[]).filter((slot) => !AFTER_APP_DRAINS.includes(slot)),
  'app',
  ...AFTER_APP_DRAINS,
];

/** `priority` is for the app's own drains, and for work that `@DrainPriority` has moved. */
export function placeOf(slot: Slot, priority?: number): Place {
  return { priority: priority ?? STEPS[slot as keyof typeof STEPS], turn: TURNS.indexOf(slot) };
}
