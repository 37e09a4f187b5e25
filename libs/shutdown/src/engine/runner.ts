import { budgetOf, type Timing } from './budget.js';
import type { Clock } from './clock.js';
import { attempt, comparePlaces, Turn, type Drain, type Outcome, type Place } from './drain.js';
import { phaseOf } from './phase.js';
import type { PhaseReport } from './report.js';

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
  /** Faults from before the first step. */
  private readonly early: PhaseReport = { name: 'intake', budgetMs: 0, durationMs: 0, drains: [] };

  constructor(
    private readonly clock: Clock,
    private readonly onFault: (outcome: Outcome) => void,
  ) {}

  /** A drain added too late for its place joins the next step. Returns a function to remove it. */
  add(drain: Drain): () => void {
    this.waiting.add(drain);
    return () => void this.waiting.delete(drain);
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

  /** The time that the step at `place` would get, if it began `elapsedMs` into the shutdown. */
  budgetAt(place: Place, timing: Timing, elapsedMs: number): number | undefined {
    const steps = this.stepsAhead();
    const step = steps.find((one) => comparePlaces(one, place) === 0);
    return step && budgetOf(step, steps, timing, { totalMs: elapsedMs, phaseMs: 0 }).stepMs;
  }

  async run(timing: Timing, startedAt: number): Promise<void> {
    while (this.waiting.size > 0) {
      const [step, ...later] = this.stepsAhead() as [Place, ...Place[]];
      const drains = this.plan.filter((drain) => comparePlaces(drain, step) <= 0);
      drains.forEach((drain) => this.waiting.delete(drain));
      this.started.push(step);

      const now = this.clock.now();
      const name = phaseOf(step.priority);
      let phase = this.phases.at(-1);
      if (phase?.name !== name) this.phaseStartedAt = now;
      const budget = budgetOf(step, [...this.started, ...later], timing, {
        totalMs: now - startedAt,
        phaseMs: now - this.phaseStartedAt,
      });
      if (phase?.name !== name) {
        const budgetMs = budget.phaseMs === Infinity ? null : Math.round(budget.phaseMs);
        this.phases.push((phase = { name, budgetMs, durationMs: 0, drains: [] }));
      }

      await Promise.all(drains.map((drain) => this.runNow(drain, budget.stepMs)));
      phase.durationMs = Math.round(this.clock.now() - this.phaseStartedAt);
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

  /** Never empty while a drain waits: one that missed every step gets a step of its own. */
  private stepsAhead(): Place[] {
    const last = this.started.at(-1);
    const steps: Place[] = [];
    for (const { priority, turn } of this.plan) {
      const previous = steps.at(-1) ?? last;
      const place = { priority, turn };
      if (!previous || comparePlaces(place, previous) > 0) steps.push(place);
    }
    return steps.length > 0 ? steps : [{ priority: last?.priority ?? 0, turn: Turn.Last }];
  }
}
