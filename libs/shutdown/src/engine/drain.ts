import type { Clock } from '../../../kit/src/clock.js';
import {
  describeError,
  describePending,
  redact,
  type DrainReport,
} from '../../../kit/src/contract/report.js';

/** Drains with the same place run together, as one step. `turn` orders the steps of one priority. */
export interface Place {
  readonly priority: number;
  readonly turn: number;
}

export interface Time {
  /** Aborts when `budgetMs` is up. */
  readonly signal: AbortSignal;
  readonly budgetMs: number;
}

/** A limit other than the time that is left: the user's `timeoutMs`, or one of this package that no option changes. */
export type Cap = 'timeoutMs' | 'fixed';

/** One named task of a shutdown. */
export interface Task {
  readonly name: string;
  /** A cap on top of the step's budget. */
  readonly timeoutMs?: number;
  /** Whose that cap is. Default: `fixed`. */
  readonly cap?: Cap;
  /** Leaves it out of the plan at boot, and out of the report unless it goes wrong. */
  readonly quiet?: boolean;
  /** It keeps to its budget and records its outcome itself, so only an error of its own is recorded. */
  readonly timesItself?: boolean;
  /** The time that earlier steps should leave for it. Default: its cap, or `RESERVE_MS` if that is less. */
  needsMs?(): number;
  /** It waits for work, and so uses all of its budget when some is stuck. */
  readonly isWait?: boolean;
  run(time: Time): unknown;
  /** Names what it is waiting for. */
  pending?(): string[];
}

export type Drain = Task & Place;

/** Thrown by a drain that gave up on some work before its own time was up. */
export class Overrun extends Error {
  constructor(
    readonly items: string[],
    readonly cap?: Cap,
  ) {
    super('Work was given up');
  }
}

export interface Outcome {
  report: DrainReport;
  /** What a failed drain threw. */
  thrown?: unknown;
  /** What a drain that timed out ran into, if that was not the end of its step. */
  cap?: Cap;
}

export function comparePlaces(a: Place, b: Place): number {
  return a.priority - b.priority || a.turn - b.turn;
}

export function outcomeOf(
  { name, priority }: Pick<Drain, 'name' | 'priority'>,
  durationMs: number,
  result: 'done' | { pending: string[]; cap?: Cap } | { thrown: unknown },
): Outcome {
  const base = {
    name: redact(name),
    priority,
    status: 'done',
    durationMs: Math.round(durationMs),
  } as const;
  if (result === 'done') return { report: base };
  if ('thrown' in result) {
    const { thrown } = result;
    return { report: { ...base, status: 'failed', error: describeError(thrown) }, thrown };
  }
  const pending = describePending(result.pending);
  return { report: { ...base, status: 'timed-out', ...(pending && { pending }) }, cap: result.cap };
}

/** Runs a drain until it ends or its time is up. Never rejects; a late result is ignored. */
export function attempt(drain: Drain, stepBudgetMs: number, clock: Clock): Promise<Outcome> {
  const budgetMs = Math.min(stepBudgetMs, drain.timeoutMs ?? Infinity);
  const startedAt = clock.now();
  // Most drains never read their signal, and to make one takes longer than they do.
  let timeUp: AbortController | undefined;
  const time = {
    budgetMs,
    get signal() {
      return (timeUp ??= new AbortController()).signal;
    },
  };

  return new Promise((resolve) => {
    const end = (result: Parameters<typeof outcomeOf>[2]): void => {
      cancelTimer();
      resolve(outcomeOf(drain, clock.now() - startedAt, result));
    };
    const cancelTimer = clock.after(drain.timesItself ? Infinity : budgetMs, () => {
      const cap = budgetMs === drain.timeoutMs ? (drain.cap ?? 'fixed') : undefined;
      end({ pending: drain.pending?.() ?? [], cap });
      (timeUp ??= new AbortController()).abort(new Error(`${drain.name} ran out of time`));
    });

    new Promise((done) => done(drain.run(time))).then(
      () => end('done'),
      (thrown: unknown) =>
        end(thrown instanceof Overrun ? { pending: thrown.items, cap: thrown.cap } : { thrown }),
    );
  });
}
