import type { Place } from './drain.js';
import { Phase, phaseOf, type PhaseName } from '../../../kit/src/contract/phase.js';

export interface Timing {
  readonly graceMs: number;
  readonly delayMs: number;
  /** Each is both the cap and the reserve of its phase. */
  readonly phaseTimeouts: Readonly<Partial<Record<PhaseName, number>>>;
}

export interface Claim extends Place {
  /** The time that the step wants earlier steps to leave for it. */
  readonly needsMs: number;
  readonly isWait: boolean;
}

/**
 * Work that is stuck uses all the time that it is given, so a wait leaves the later reserves whole.
 * Hooks and closes rarely need theirs. So from `Services` on, a step leaves only this part of them.
 */
const PART_LEFT = 1 / 3;

/** What one hook leaves for those after it, where there is time. */
const FOR_LATER_HOOKS_MS = 750;
/** How long before its time ends work is told to give up. */
const TIME_TO_GIVE_UP_MS = 1_000;

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** Small needs are met whole, and large ones share the rest of the room equally. */
function shareOut(steps: readonly Claim[], roomMs: number): [Claim, number][] {
  let leftMs = Math.max(0, roomMs);
  return steps
    .toSorted((a, b) => a.needsMs - b.needsMs)
    .map((step, index) => {
      const ms = Math.min(step.needsMs, leftMs / (steps.length - index));
      leftMs -= ms;
      return [step, ms];
    });
}

/**
 * The time that earlier steps must leave for each step. Default reserves fit a quarter of
 * `graceMs`, and half of what the delay and the explicit timeouts leave.
 */
export function reserves(steps: readonly Claim[], timing: Timing): Map<Claim, number> {
  const shares: [Claim, number][] = [];
  for (const [phase, timeoutMs] of Object.entries(timing.phaseTimeouts)) {
    const [first, ...rest] = steps.filter((step) => phaseOf(step.priority) === phase);
    if (!first) continue;
    const later = shareOut(rest, timeoutMs / 4);
    shares.push([first, timeoutMs - sum(later.map(([, ms]) => ms))], ...later);
  }
  const freeMs = timing.graceMs - timing.delayMs - sum(shares.map(([, ms]) => ms));
  const others = steps.filter((step) => !(phaseOf(step.priority) in timing.phaseTimeouts));
  return new Map([...shares, ...shareOut(others, Math.min(timing.graceMs / 4, freeMs / 2))]);
}

/** The time that each of `steps`, given in running order, may use. */
export class Budgets {
  private readonly own: number[];
  /** For each step, the reserves of later ones: in other phases with and without a timeout, and in its own. */
  private readonly later: { fixedMs: number; defaultMs: number; inPhaseMs: number }[] = [];

  constructor(
    private readonly steps: readonly Claim[],
    private readonly timing: Timing,
  ) {
    const reserved = reserves(steps, timing);
    this.own = steps.map((step) => reserved.get(step) ?? 0);
    const phases = steps.map(({ priority }) => phaseOf(priority));
    const later = { fixedMs: 0, defaultMs: 0, inPhaseMs: 0 };
    for (let index = steps.length - 1; index >= 0; index--) {
      const nextPhase = phases[index + 1];
      if (nextPhase && phases[index] !== nextPhase) {
        later[nextPhase in timing.phaseTimeouts ? 'fixedMs' : 'defaultMs'] += later.inPhaseMs;
        later.inPhaseMs = 0;
      }
      this.later[index] = { ...later };
      later.inPhaseMs += this.own[index] ?? 0;
    }
  }

  /**
   * A step may use all that is left, less the reserves of later steps. It keeps what was reserved
   * for it even when the shutdown runs late, as it does after a blocked event loop. `phaseMs` is
   * the same for the rest of the step's phase.
   */
  of(
    index: number,
    elapsed: { totalMs: number; phaseMs: number },
  ): { stepMs: number; phaseMs: number } {
    const { fixedMs = 0, defaultMs = 0, inPhaseMs = 0 } = this.later[index] ?? {};
    const { graceMs, phaseTimeouts } = this.timing;
    const { priority, isWait } = this.steps[index] as Claim;
    const ownPart = priority < Phase.Services ? 1 : PART_LEFT;
    const part = isWait ? 1 : ownPart;
    const phaseCapMs = phaseTimeouts[phaseOf(priority)] ?? Infinity;
    const leftMs = Math.min(
      graceMs - elapsed.totalMs - fixedMs - defaultMs * part,
      phaseCapMs - elapsed.phaseMs,
    );
    const stepMs = Math.max(leftMs - inPhaseMs * part, (this.own[index] ?? 0) * ownPart);
    return { stepMs, phaseMs: Math.max(leftMs, stepMs) };
  }

  /**
   * How long after the start all running work is told to give up: shortly before the first wait
   * for it could run out. An explicit timeout of `http` or `jobs` is time for work, not taken from it.
   */
  get deadlineMs(): number {
    const { graceMs, delayMs, phaseTimeouts } = this.timing;
    const isAfterWork = ({ priority }: Place): boolean =>
      priority >= Phase.Sockets ||
      (priority >= Phase.Http && !(phaseOf(priority) in phaseTimeouts));
    const reservedMs = sum(
      this.own.filter((_ms, index) => isAfterWork(this.steps[index] as Claim)),
    );
    return delayMs + giveUpAfter(graceMs - reservedMs - delayMs);
  }
}

/** What one Nest hook may use of the time left in its step; the rest is for later hooks. */
export function hookBudget(leftMs: number): number {
  return Math.max(0, leftMs * 0.75, Math.min(leftMs * 0.97, leftMs - FOR_LATER_HOOKS_MS));
}

/** When to tell work to give up: a second, or a tenth of the budget, before it ends. */
export function giveUpAfter(budgetMs: number): number {
  return budgetMs - Math.min(TIME_TO_GIVE_UP_MS, budgetMs / 10);
}
