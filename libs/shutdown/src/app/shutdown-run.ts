import { Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { describeError, describePending, redact, type ShutdownReport } from '../engine/report.js';
import type { Runner } from '../engine/runner.js';
import type { Settings } from '../options/settings.js';
import { ending, finalCap } from '../process/ending.js';
import type { Journal } from '../process/journal.js';
import type { Outgoing } from '../process/outgoing.js';
import { withdrawReport, writeReport } from '../process/report-file.js';
import type { ServerHooks } from '../servers/server.js';
import { clock, sleep } from '../support/clock.js';
import { log } from '../support/log.js';
import type { Audit } from './audit.js';
import { describeEnd, describeProgress, describeRunning } from './messages.js';
import type { Integrations } from './integrations.js';
import type { RunningWork } from './running-work.js';
import type { LastDrain, Sinks } from './sinks.js';

interface Parts {
  readonly settings: Settings;
  readonly runner: Runner;
  readonly work: RunningWork;
  readonly sinks: Sinks;
  readonly integrations: Pick<Integrations, 'lastCloses'>;
  readonly servers: readonly ServerHooks[];
  readonly outgoing: Outgoing;
  readonly journal: Journal;
  readonly audit?: Audit;
}

const PROGRESS_EVERY_MS = 3_000;
const AFTER_STEPS_CAP_MS = 1_000;
const ON_REPORT_CAP_MS = 5_000;
const OUTGOING_CAP_MS = 2_000;

/** One shutdown of one app, from the delay to the report. */
export class ShutdownRun {
  readonly startedAt = clock.now();
  readonly killAt: number;
  /** Set once stores are closed under code that never asked for it. Its errors are then our doing. */
  expectsErrors = false;
  private cancelProgress?: () => void;
  private areStepsOver = false;
  private isOver = false;

  private readonly settings: Settings;
  private readonly runner: Runner;

  constructor(
    readonly reason: string,
    private readonly parts: Parts,
  ) {
    ({ settings: this.settings, runner: this.runner } = parts);
    this.killAt = this.startedAt + this.settings.graceMs + this.settings.forceExitMarginMs;
  }

  /** `delayMs` is undefined where a delay makes no sense. Never rejects. */
  async execute(delayMs: number | undefined): Promise<ShutdownReport> {
    const { work, sinks, integrations } = this.parts;
    const timing = { ...this.settings, delayMs: delayMs ?? 0 };
    const serving = delayMs ? `, still serving for ${delayMs} ms` : '';
    log.info(`Shutting down (${this.reason})${serving}`);
    withdrawReport(this.settings.reportFile);
    this.parts.journal.note({ isDraining: true });
    this.awaitOutgoing();
    work.setDeadline(this.runner.deadlineMs(timing) - (clock.now() - this.startedAt));
    this.logProgress();
    if (delayMs) await sleep(delayMs);
    await this.runner.run(timing, this.startedAt);
    this.areStepsOver = true;

    for (const drain of sinks.afterSteps()) await this.runLast(drain, AFTER_STEPS_CAP_MS);
    const { onReport } = this.settings;
    if (onReport)
      await this.runLast(
        { name: 'onReport', run: () => onReport(this.report()) },
        ON_REPORT_CAP_MS,
      );
    // Under `app.close()` these stay open, since tests share pools between apps.
    const unclosed = ending.done ? integrations.lastCloses(work.hasOverrun) : [];
    this.expectsErrors = unclosed.length > 0;
    await Promise.all(unclosed.map((drain) => this.runLast(drain, Infinity)));

    const report = this.end();
    log[!report.ok ? 'error' : report.unfinished ? 'warn' : 'info'](describeEnd(report, delayMs));
    return report;
  }

  /** Records an error that belongs to no drain. Once the report is written, it is only logged. */
  recordError(name: string, thrown: unknown): void {
    const error = describeError(thrown);
    const report = {
      name: redact(name),
      priority: 0,
      status: 'failed',
      durationMs: 0,
      error,
    } as const;
    this.runner.record({ report, thrown });
  }

  /** Says what was still running, and leaves a report, when the process goes down early. */
  abandon(cause: string): void {
    if (this.isOver) return;
    const { running } = this.runner;
    log.error(`${cause} in mid-drain. Still running: ${describeRunning(running)}`);
    const pending = describePending(
      running.flatMap((drain) => [drain.name, ...(drain.pending?.() ?? [])]),
    );
    const error = { name: 'Error', message: `${cause} in mid-drain` };
    this.runner.record({
      report: { name: 'process', priority: 0, status: 'failed', durationMs: 0, error, pending },
    });
    this.end();
  }

  private get outgoingSince(): number {
    // After `app.close()` the process goes on, and so does what it has sent out.
    return ending.done ? this.startedAt - this.settings.graceMs : Infinity;
  }

  /** After the hooks, which may end some of it, and before the stores close. Running out of time is no fault. */
  private awaitOutgoing(): void {
    this.runner.add({
      name: 'outgoing work',
      priority: Phase.Connections,
      turn: Turn.Before,
      quiet: true,
      onlyWaits: true,
      run: ({ budgetMs }) =>
        this.parts.outgoing.settle(this.outgoingSince, Math.min(OUTGOING_CAP_MS, budgetMs)),
    });
  }

  private unfinished(): string[] {
    const { work, outgoing } = this.parts;
    return this.areStepsOver ? [...work.unreported(), ...outgoing.running(this.outgoingSince)] : [];
  }

  /** Also holds the event loop, which no budget timer does when `graceMs` is `Infinity`. */
  private logProgress(): void {
    this.cancelProgress = clock.after(PROGRESS_EVERY_MS, () => {
      this.parts.journal.note({ waitingFor: describeRunning(this.runner.running) });
      log.info(describeProgress(this.runner.running, clock.now() - this.startedAt));
      this.logProgress();
    });
  }

  private runLast(drain: LastDrain, capMs: number): Promise<void> {
    return this.runner.runNow(
      { ...drain, priority: Phase.Database, turn: Turn.Last, quiet: true },
      finalCap(ending.done ? this.killAt : Infinity, capMs),
    );
  }

  private end(): ShutdownReport {
    this.isOver = true;
    this.cancelProgress?.();
    const { reportFile } = this.settings;
    let report = this.report();
    try {
      if (reportFile) writeReport(reportFile, report);
    } catch (error) {
      this.recordError('reportFile', error);
      report = this.report();
    }
    this.parts.journal.note({ report, audit: this.parts.audit?.result(this.unfinished()) });
    return report;
  }

  report(): ShutdownReport {
    const phases = this.runner.report;
    const report: ShutdownReport = {
      version: 1,
      ok: phases.every(({ drains }) => drains.every(({ status }) => status === 'done')),
      reason: redact(this.reason),
      durationMs: Math.round(clock.now() - this.startedAt),
      phases,
    };
    const unfinished = describePending(this.unfinished());
    if (unfinished) report.unfinished = unfinished;
    for (const server of this.parts.servers) server.annotate?.(report);
    return report;
  }
}
