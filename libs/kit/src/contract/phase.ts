/** The priorities at which the built-in steps run. Lower runs first. */
export const Phase = Object.freeze({
  /** Ports stop accepting connections, and new socket handshakes are refused. */
  Intake: 100,
  /** Waits for responses to be flushed and their handlers to return. */
  Http: 200,
  /** Waits for jobs, schedule ticks, message handlers, listeners and tracked calls. */
  Jobs: 300,
  /** Waits for socket handlers and event streams, and drops local socket clients. */
  Sockets: 400,
  /** Runs every undecorated Nest hook, in Nest's own order. */
  Services: 500,
  /** Free for the app's own lease or leadership release. */
  Cluster: 600,
  /** Closes queues, Redis clients and cache stores. */
  Connections: 700,
  /** Flushes Sentry. */
  Telemetry: 800,
  /** Closes ORMs and database pools. No drain runs later. */
  Database: 900,
} as const);

export type PhaseName = Lowercase<keyof typeof Phase>;

/** In running order. */
export const PHASE_NAMES = Object.keys(Phase).map((key) => key.toLowerCase() as PhaseName);

/** The nearest phase at or below a priority; `intake` below 100. */
export function phaseOf(priority: number): PhaseName {
  const reached = Object.values(Phase).filter((start) => start <= priority).length;
  return PHASE_NAMES[reached - 1] ?? 'intake';
}
