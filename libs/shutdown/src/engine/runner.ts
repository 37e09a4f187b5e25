import { Budgets, type Claim, type Timing } from './budget.js';
import type { Clock } from '../../../kit/src/clock.js';
import { attempt, comparePlaces, type Drain, type Place } from './drain.js';
import { RESERVE_MS } from '../../../kit/src/limits.js';
import { phaseOf } from '../../../kit/src/contract/phase.js';
import type { DrainReport, PhaseReport } from '../../../kit/src/contract/report.js';
import type { Results } from './results.js';

interface Step extends Claim {
  readonly drains: Drain[];
}

function needOf(drain: Drain): number {
  return (
    drain.needsMs?.() ?? (drain.isWait ? 0 : Math.min(drain.timeoutMs ?? RESERVE_MS, RESERVE_MS))
  );
}

function stepOf({ priority, turn }: Place, drains: Drain[]): Step {
  const needsMs = drains.reduce((most, drain) => Math.max(most, needOf(drain)), 0);
  return { priority, turn, drains, needsMs, isWait: drains.some(({ isWait }) => isWait) };
}

/**
 * Runs drains step by step, lowest place first. A drain that throws or overruns is recorded,
 * and everything after it still runs.
 */
export class Runner {
  private readonly waiting = new Set<Drain>();
  private readonly active = new Set<Drain>();
  private readonly started: Step[] = [];
  private phase?: PhaseReport;
  private phaseStartedAt = 0;
  /** Whether a drain or its need has changed since the steps were worked out. */
  private hasChanged = false;

  constructor(
    private readonly clock: Clock,
    private readonly results: Results,
  ) {}

  /** A drain added too late for its place joins the next step. Returns a function to remove it. */
  add(drain: Drain): () => void {
    this.waiting.add(drain);
    this.replan();
    return () => {
      if (this.waiting.delete(drain)) this.replan();
    };
  }

  /** Asks each drain for its need again, before the next step. */
  replan(): void {
    this.hasChanged = true;
  }

  postpone(from: Place, to: Place): void {
    for (const drain of this.plan.filter((one) => comparePlaces(one, from) === 0)) {
      this.waiting.delete(drain);
      this.add({ ...drain, ...to });
    }
  }

  /** The drains that have not started, in running order. */
  get plan(): Drain[] {
    return [...this.waiting].sort(comparePlaces);
  }

  get running(): Drain[] {
    return [...this.active];
  }

  /** The time that the step at `place` would get, if it began right after the delay. */
  budgetAt(place: Place, timing: Timing): number | undefined {
    const steps = this.stepsAhead();
    const index = steps.findIndex((one) => comparePlaces(one, place) === 0);
    if (index < 0) return undefined;
    return new Budgets(steps, timing).of(index, { totalMs: timing.delayMs, phaseMs: 0 }).stepMs;
  }

  /** How long after the start running work is told to give up. */
  deadlineMs(timing: Timing): number {
    return new Budgets(this.stepsAhead(), timing).deadlineMs;
  }

  async run(timing: Timing, startedAt: number): Promise<void> {
    while (this.waiting.size > 0) {
      const ahead = this.stepsAhead();
      const budgets = new Budgets([...this.started, ...ahead], timing);
      this.hasChanged = false;
      for (const step of ahead) {
        await this.runStep(step, budgets, startedAt);
        if (this.hasChanged) break;
      }
    }
  }

  /** Runs a drain outside the plan, and records it under the current phase. Never rejects. */
  async runNow(drain: Drain, budgetMs: number): Promise<DrainReport> {
    this.active.add(drain);
    const outcome = await attempt(drain, budgetMs, this.clock);
    this.active.delete(drain);
    const isListed = !drain.quiet && !drain.timesItself;
    if (isListed || outcome.report.status !== 'done') this.results.record(outcome);
    return outcome.report;
  }

  private async runStep(step: Step, budgets: Budgets, startedAt: number): Promise<void> {
    step.drains.forEach((drain) => this.waiting.delete(drain));
    const now = this.clock.now();
    const name = phaseOf(step.priority);
    if (this.phase?.name !== name) this.phaseStartedAt = now;
    const elapsed = { totalMs: now - startedAt, phaseMs: now - this.phaseStartedAt };
    const budget = budgets.of(this.started.push(step) - 1, elapsed);
    if (this.phase?.name !== name) this.phase = this.results.beginPhase(name, budget.phaseMs);

    await Promise.all(step.drains.map((drain) => this.runNow(drain, budget.stepMs)));
    this.phase.durationMs = Math.round(this.clock.now() - this.phaseStartedAt);
  }

  /** A drain that missed its step joins the next one, or gets a step of its own at the end. */
  private stepsAhead(): Step[] {
    const last = this.started.at(-1);
    const groups: Drain[][] = [];
    const late: Drain[] = [];
    for (const drain of this.plan) {
      const current = groups.at(-1);
      if (last && comparePlaces(drain, last) <= 0) late.push(drain);
      else if (current && comparePlaces(drain, current[0] as Drain) === 0) current.push(drain);
      else groups.push([drain]);
    }
    const steps = groups.map((drains) =>
      stepOf(drains[0] as Drain, [...late.splice(0), ...drains]),
    );
    return last && late.length > 0 ? [stepOf(last, late)] : steps;
  }
}
