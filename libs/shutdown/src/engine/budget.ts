import { comparePlaces, Turn, type Place } from './drain.js';
import { Phase, phaseOf, type PhaseName } from './phase.js';

export interface Timing {
  readonly graceMs: number;
  readonly delayMs: number;
  /** Each is both the cap and the reserve of its phase. */
  readonly phaseTimeouts: Readonly<Partial<Record<PhaseName, number>>>;
}

/**
 * The reserves of built-in steps, before scaling. Those that wait for running work need
 * little, since that work goes on while the steps before them run.
 */
const BUILT_IN_RESERVE_MS: Record<PhaseName, number> = {
  intake: 50,
  http: 100,
  jobs: 500,
  sockets: 4_000,
  services: 11_000,
  cluster: 0,
  connections: 3_000,
  telemetry: 5_000,
  database: 5_000,
};
const APP_STEP_RESERVE_MS = 3_000;
const MINOR_STEP_RESERVE_MS = 500;

/** The step that waits for requests, which is the first to wait for work. */
export const REQUESTS: Place = { priority: Phase.Http, turn: Turn.BuiltIn };
/** The step in which Nest's hooks run. */
export const HOOKS: Place = { priority: Phase.Services, turn: Turn.BuiltIn };

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function defaultReserve({ priority, turn }: Place): number {
  if (turn === Turn.App) return APP_STEP_RESERVE_MS;
  if (turn === Turn.Before || turn === Turn.After) return MINOR_STEP_RESERVE_MS;
  return BUILT_IN_RESERVE_MS[phaseOf(priority)];
}

function shareOut(steps: readonly Place[], roomMs: number): [Place, number][] {
  const scale = Math.min(1, roomMs / sum(steps.map(defaultReserve)));
  return steps.map((step) => [step, defaultReserve(step) * scale]);
}

/**
 * Another library's hook may wait for that library's own work, and nothing says so. So the steps
 * after the hooks keep only a short reserve, and the hooks get the rest of theirs.
 */
function favourHooks(shares: [Place, number][], graceMs: number): [Place, number][] {
  if (!shares.some(([step]) => comparePlaces(step, HOOKS) === 0)) return shares;
  const laterMs = sum(
    shares.filter(([step]) => comparePlaces(step, HOOKS) > 0).map(([, ms]) => ms),
  );
  const keptMs = Math.min(laterMs, Math.max(2_000, graceMs * 0.08));
  return shares.map(([step, ms]) => {
    const order = comparePlaces(step, HOOKS);
    if (order < 0) return [step, ms];
    return [step, order === 0 ? ms + laterMs - keptMs : (ms * keptMs) / laterMs];
  });
}

/**
 * The time that earlier steps must leave for each step. Default reserves fit a quarter of
 * `graceMs`, and half of what the delay and the explicit timeouts leave.
 */
export function reserves(steps: readonly Place[], timing: Timing): Map<Place, number> {
  const shares: [Place, number][] = [];
  for (const [phase, timeoutMs] of Object.entries(timing.phaseTimeouts)) {
    const [first, ...rest] = steps.filter((step) => phaseOf(step.priority) === phase);
    if (!first) continue;
    const later = shareOut(rest, timeoutMs / 4);
    shares.push([first, timeoutMs - sum(later.map(([, ms]) => ms))], ...later);
  }
  const freeMs = timing.graceMs - timing.delayMs - sum(shares.map(([, ms]) => ms));
  const others = steps.filter((step) => !(phaseOf(step.priority) in timing.phaseTimeouts));
  const defaults = shareOut(others, Math.min(timing.graceMs / 4, freeMs / 2));
  return new Map([...shares, ...favourHooks(defaults, timing.graceMs)]);
}

/** The time that each of `steps`, given in running order, may use. */
export class Budgets {
  private readonly own: number[];
  /** For each step, the reserves of all later ones, and of the later ones in its phase. */
  private readonly later: { allMs: number; inPhaseMs: number }[] = [];

  constructor(
    private readonly steps: readonly Place[],
    private readonly timing: Timing,
  ) {
    const reserved = reserves(steps, timing);
    this.own = steps.map((step) => reserved.get(step) ?? 0);
    const phases = steps.map(({ priority }) => phaseOf(priority));
    for (let index = steps.length - 1, allMs = 0, inPhaseMs = 0; index >= 0; index--) {
      if (phases[index] !== phases[index + 1]) inPhaseMs = 0;
      this.later[index] = { allMs, inPhaseMs };
      allMs += this.own[index] ?? 0;
      inPhaseMs += this.own[index] ?? 0;
    }
  }

  /**
   * A step may use all that is left, less the reserves of later steps. It keeps its own reserve
   * even when the shutdown runs late, as it does after a blocked event loop. `phaseMs` is the
   * same for the rest of the step's phase.
   */
  of(
    index: number,
    elapsed: { totalMs: number; phaseMs: number },
  ): { stepMs: number; phaseMs: number } {
    const { allMs = 0, inPhaseMs = 0 } = this.later[index] ?? {};
    const { graceMs, phaseTimeouts } = this.timing;
    const phaseCapMs = phaseTimeouts[phaseOf(this.steps[index]?.priority ?? 0)] ?? Infinity;
    const leftMs = Math.min(
      graceMs - elapsed.totalMs - allMs,
      phaseCapMs - elapsed.phaseMs - inPhaseMs,
    );
    const stepMs = Math.max(leftMs, this.own[index] ?? 0);
    return { stepMs, phaseMs: stepMs + inPhaseMs };
  }

  /**
   * How long after the start all running work is told to give up: shortly before the first wait
   * for it could run out. An explicit timeout of `http` or `jobs` is time for work, not taken from it.
   */
  get deadlineMs(): number {
    const { graceMs, delayMs, phaseTimeouts } = this.timing;
    const isAfterWork = (step: Place): boolean =>
      comparePlaces(step, REQUESTS) > 0 &&
      (step.priority >= Phase.Sockets || !(phaseOf(step.priority) in phaseTimeouts));
    const reservedMs = sum(
      this.own.filter((_ms, index) => isAfterWork(this.steps[index] as Place)),
    );
    return delayMs + giveUpAfter(graceMs - reservedMs - delayMs);
  }
}

/** What one Nest hook may use of the time left in `Services`; the rest is for later hooks. */
export function hookBudget(leftMs: number): number {
  return Math.max(0, leftMs * 0.75, Math.min(leftMs * 0.97, leftMs - 750));
}

/** When to tell work to give up: a second, or a tenth of the budget, before it ends. */
export function giveUpAfter(budgetMs: number): number {
  return budgetMs - Math.min(1_000, budgetMs / 10);
}
