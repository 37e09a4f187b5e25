import type { PhaseName } from './phase.js';

/** What one shutdown did. Plain JSON, with no query strings, payloads or credentials. */
export interface ShutdownReport {
  version: 1;
  /** Whether nothing failed, and no work was cut or dropped. */
  ok: boolean;
  /** The signal's name, the text given to `shutdown()`, or `app.close()`. */
  reason: string;
  /** In `reportFile` and the summary, this includes the wait for an empty event loop. */
  durationMs: number;
  /** Present when the app has an HTTP server. Probes and exempt paths are not counted. */
  http?: {
    /** How many requests got 503. */
    refused: number;
    /** How long after the start the last request arrived; `null` if none did. */
    lastRequestAfterMs: number | null;
  };
  /** The phases in which something ran, in order. */
  phases: PhaseReport[];
  /**
   * What may be endless and had not ended in `lingerMs`, such as outgoing requests and pollers.
   * It does not change `ok`, since it may be harmless. `items` holds the first 20.
   */
  unfinished?: { count: number; items: string[] };
  /**
   * What held the event loop at the exit: sockets by host, port and owner, and the rest by kind and
   * number. It judges nothing, and is missing after `app.close()`.
   */
  stillOpen?: { count: number; items: string[] };
}

export interface PhaseReport {
  name: PhaseName;
  /** The time that the phase could have used; `null` without a limit. */
  budgetMs: number | null;
  durationMs: number;
  drains: DrainReport[];
}

export interface DrainReport {
  name: string;
  priority: number;
  status: 'done' | 'failed' | 'timed-out';
  durationMs: number;
  error?: { name: string; message: string };
  /** What a drain that timed out still waited for. `items` holds the first 20. */
  pending?: { count: number; items: string[] };
}

const MAX_ITEMS = 20;
const MAX_TEXT = 500;

export function describePending(items: readonly string[]): DrainReport['pending'] {
  if (items.length === 0) return undefined;
  return { count: items.length, items: items.slice(0, MAX_ITEMS).map(redact) };
}

/** Accepts anything that can be thrown, errors of another realm included. */
export function describeError(error: unknown): { name: string; message: string } {
  const { name, message } = Object(error) as Partial<Error>;
  if (typeof message === 'string') {
    return { name: typeof name === 'string' ? name : 'Error', message: redact(message) };
  }
  // The fields of a thrown object may be a payload.
  const isPrimitive = Object(error) !== error;
  return { name: 'Error', message: isPrimitive ? redact(String(error)) : 'A non-error was thrown' };
}

/** Client libraries quote URLs and connection strings in their messages. */
export function redact(text: string): string {
  return text
    .slice(0, 4 * MAX_TEXT)
    .replace(/:\/\/\S*@/g, '://***@')
    .replace(/\?[^\s=?]+=\S*/g, '?***')
    .replace(/(password|secret|token|api[_-]?key)=\S+|(Bearer) \S+/gi, '$1$2 ***')
    .slice(0, MAX_TEXT);
}
