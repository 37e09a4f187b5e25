import type { Clock } from './clock.js';
import { describeError, describePending, redact, type DrainReport } from './report.js';

/** The order within one priority. The app's own drains always take `Turn.App`. */
export const Turn = { Before: 0, BuiltIn: 1, After: 2, App: 3, Last: 4 } as const;
export type Turn = (typeof Turn)[keyof typeof Turn];

/** Drains with the same place run together, as one step. */
export interface Place {
  readonly priority: number;
  readonly turn: Turn;
}

export interface Drain extends Place {
  readonly name: string;
  /** A cap on top of the step's budget. */
  readonly timeoutMs?: number;
  /** Leaves the drain out of the report unless it goes wrong. */
  readonly quiet?: boolean;
  /** It only waits for what `pending` names, so it is done if that is empty when its time is up. */
  readonly onlyWaits?: boolean;
  /** `signal` aborts when `budgetMs` is up. */
  run(time: { signal: AbortSignal; budgetMs: number }): unknown;
  /** Names what the drain is waiting for. */
  pending?(): string[];
}

/** Thrown by a drain that gave up on some work before its own time was up. */
export class Overrun extends Error {
  constructor(readonly items: string[]) {
    super('Work was given up');
  }
}

export interface Outcome {
  report: DrainReport;
  /** What a failed drain threw. */
  thrown?: unknown;
}

export function comparePlaces(a: Place, b: Place): number {
  return a.priority - b.priority || a.turn - b.turn;
}

/** Runs a drain until it ends or its time is up. Never rejects; a late result is ignored. */
export function attempt(drain: Drain, stepBudgetMs: number, clock: Clock): Promise<Outcome> {
  const budgetMs = Math.min(stepBudgetMs, drain.timeoutMs ?? Infinity);
  const startedAt = clock.now();
  const timeUp = new AbortController();

  return new Promise((resolve) => {
    const end = (status: DrainReport['status'], more?: object, thrown?: unknown): void => {
      cancelTimer();
      const durationMs = Math.round(clock.now() - startedAt);
      const { name, priority } = drain;
      resolve({ report: { name: redact(name), priority, status, durationMs, ...more }, thrown });
    };
    const overrun = (items: string[]): void =>
      end('timed-out', items.length > 0 ? { pending: describePending(items) } : undefined);
    const cancelTimer = clock.after(budgetMs, () => {
      const pending = drain.pending?.() ?? [];
      if (drain.onlyWaits && pending.length === 0) end('done');
      else overrun(pending);
      timeUp.abort(new Error(`${drain.name} ran out of time`));
    });

    new Promise((done) => done(drain.run({ signal: timeUp.signal, budgetMs }))).then(
      () => end('done'),
      (error: unknown) =>
        error instanceof Overrun
          ? overrun(error.items)
          : end('failed', { error: describeError(error) }, error),
    );
  });
}
