import { Budgets, type Timing } from './budget.js';
import type { Clock } from './clock.js';
import { attempt, comparePlaces, Turn, type Drain, type Outcome, type Place } from './drain.js';
import { phaseOf } from './phase.js';
import type { PhaseReport } from './report.js';

interface Step extends Place {
  readonly drains: Drain[];
}

/**
 * Runs drains step by step, lowest place first. A drain that throws or overruns is recorded,
 * and everything after it still runs.
 */
export class Runner {
  private readonly waiting = new Set<Drain>();
  private readonly active = new Set<Drain>();
  private readonly started: Place[] = [];
  private readonly phases: PhaseReport[] = [];
  private phaseStartedAt = 0;
  /** Whether a drain was added or removed since the steps were worked out. */
  private hasChanged = false;
  /** Faults from before the first step. */
  private readonly early: PhaseReport = { name: 'intake', budgetMs: 0, durationMs: 0, drains: [] };

  constructor(
    private readonly clock: Clock,
    private readonly onFault: (outcome: Outcome) => void,
  ) {}

  /** A drain added too late for its place joins the next step. Returns a function to remove it. */
  add(drain: Drain): () => void {
    this.waiting.add(drain);
    this.hasChanged = true;
    return () => {
      if (this.waiting.delete(drain)) this.hasChanged = true;
    };
  }

  /** The drains that have not started, in running order. */
  get plan(): Drain[] {
    return [...this.waiting].sort(comparePlaces);
  }

  get running(): Drain[] {
    return [...this.active];
  }

  /** A copy of the results so far. */
  get report(): PhaseReport[] {
    const [first = this.early, ...rest] = this.phases;
    const all =
      first.name === 'intake' && first !== this.early
        ? [{ ...first, drains: [...this.early.drains, ...first.drains] }, ...rest]
        : [this.early, ...this.phases];
    return all
      .filter((phase) => phase.drains.length > 0)
      .map((phase) => ({ ...phase, drains: [...phase.drains] }));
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
  async runNow(drain: Drain, budgetMs: number): Promise<void> {
    this.active.add(drain);
    const outcome = await attempt(drain, budgetMs, this.clock);
    this.active.delete(drain);
    if (!drain.quiet || outcome.report.status !== 'done') this.record(outcome);
  }

  record(outcome: Outcome): void {
    (this.phases.at(-1) ?? this.early).drains.push(outcome.report);
    if (outcome.report.status !== 'done') this.onFault(outcome);
  }

  private async runStep(step: Step, budgets: Budgets, startedAt: number): Promise<void> {
    step.drains.forEach((drain) => this.waiting.delete(drain));
    const now = this.clock.now();
    const name = phaseOf(step.priority);
    let phase = this.phases.at(-1);
    if (phase?.name !== name) this.phaseStartedAt = now;
    const elapsed = { totalMs: now - startedAt, phaseMs: now - this.phaseStartedAt };
    const budget = budgets.of(this.started.push(step) - 1, elapsed);
    if (phase?.name !== name) {
      const budgetMs = budget.phaseMs === Infinity ? null : Math.round(budget.phaseMs);
      this.phases.push((phase = { name, budgetMs, durationMs: 0, drains: [] }));
    }

    await Promise.all(step.drains.map((drain) => this.runNow(drain, budget.stepMs)));
    phase.durationMs = Math.round(this.clock.now() - this.phaseStartedAt);
  }

  /** A drain that missed its step joins the next one, or gets a step of its own at the end. */
  private stepsAhead(): Step[] {
    const last = this.started.at(-1);
    const steps: Step[] = [];
    const late: Drain[] = [];
    for (const drain of this.plan) {
      const current = steps.at(-1);
      if (last && comparePlaces(drain, last) <= 0) late.push(drain);
      else if (current && comparePlaces(drain, current) === 0) current.drains.push(drain);
      else
        steps.push({
          priority: drain.priority,
          turn: drain.turn,
          drains: [...late.splice(0), drain],
        });
    }
    return late.length > 0
      ? [{ priority: last?.priority ?? 0, turn: Turn.Last, drains: late }]
      : steps;
  }
}
