import type { Outcome } from './drain.js';
import { phaseOf, type PhaseName } from '../../../kit/src/contract/phase.js';
import type { DrainReport, PhaseReport } from '../../../kit/src/contract/report.js';

/** One bug may fail once for each client. */
const MAX_STRAY_FAULTS = 20;

/** What has happened so far in one shutdown, by phase. */
export class Results {
  /** The first is for faults from before the first step. */
  private readonly phases: PhaseReport[] = [
    { name: 'intake', budgetMs: 0, durationMs: 0, drains: [] },
  ];
  private readonly strays = new Map<string, { report: DrainReport; count: number }>();
  private readonly others: DrainReport = {
    name: 'other faults',
    priority: 0,
    status: 'failed',
    durationMs: 0,
  };
  private otherCount = 0;

  constructor(private readonly onFault: (outcome: Outcome) => void) {}

  /** The one rule: a shutdown is `ok` if nothing failed, and no work was cut or dropped. */
  get isOk(): boolean {
    return this.phases.every(({ drains }) => drains.every(({ status }) => status === 'done'));
  }

  /** A copy. */
  get byPhase(): PhaseReport[] {
    return this.phases
      .filter(({ drains }) => drains.length > 0)
      .map((phase) => ({ ...phase, drains: phase.drains.map((drain) => ({ ...drain })) }));
  }

  beginPhase(name: PhaseName, budgetMs: number): PhaseReport {
    const drains = name === 'intake' ? (this.phases.pop()?.drains ?? []) : [];
    const phase = {
      name,
      budgetMs: budgetMs === Infinity ? null : Math.round(budgetMs),
      durationMs: 0,
      drains,
    };
    this.phases.push(phase);
    return phase;
  }

  /** Under the running phase, or with `inOwnPhase` under the earlier one of its priority. */
  record(outcome: Outcome, inOwnPhase = false): void {
    const { report } = outcome;
    const own = inOwnPhase
      ? this.phases.find(({ name }) => name === phaseOf(report.priority))
      : undefined;
    (own ?? this.phases.at(-1))?.drains.push(report);
    if (report.status !== 'done') this.onFault(outcome);
  }

  /** For a fault that belongs to no drain. Equal ones are counted, and the report lists only the first few. */
  recordStray(outcome: Outcome): void {
    const { name, error } = outcome.report;
    const key = JSON.stringify([name, error]);
    const known = this.strays.get(key);
    if (known) {
      known.count++;
      if (error)
        known.report.error = { ...error, message: `${error.message} (${known.count} times)` };
      return;
    }
    this.strays.set(key, { report: outcome.report, count: 1 });
    if (this.strays.size <= MAX_STRAY_FAULTS) return this.record(outcome);
    if (this.otherCount++ === 0) this.phases.at(-1)?.drains.push(this.others);
    this.others.error = { name: 'Error', message: `The log has ${this.otherCount} more` };
    this.onFault(outcome);
  }
}
