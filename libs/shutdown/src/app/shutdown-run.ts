import { outcomeOf, type Task } from '../engine/drain.js';
import { FLUSH_MS, GOODBYE_MS } from '../../../kit/src/limits.js';
import { describePending, redact, type ShutdownReport } from '../../../kit/src/contract/report.js';
import { sleep } from '../../../kit/src/wait.js';
import type { WorkGroup } from '../engine/work.js';
import type { Run } from '../process/ending.js';
import { withdrawReport, writeReport } from '../process/report-file.js';
import { log } from '../../../kit/src/log.js';
import type { Coordinator } from './coordinator.js';
import { adviseOnCalls, describeEnd, describeProgress, describeRunning } from './messages.js';
import { CLOSING, placeOf } from './plan.js';

const PROGRESS_EVERY_MS = 3_000;

/** One shutdown of one app, from the delay to the summary. */
export class ShutdownRun implements Run {
  readonly startedAt: number;
  readonly graceEndsAt: number;
  readonly killAt: number;
  private cancelProgress?: () => void;
  private progress: 'steps' | 'closing' | 'reported' | 'summarized' = 'steps';
  private durationMs = 0;
  private unfinished: string[] = [];
  private stillOpen: ShutdownReport['stillOpen'];

  constructor(
    readonly reason: string,
    /** Missing where a delay makes no sense. */
    readonly delayMs: number | undefined,
    private readonly app: Coordinator,
  ) {
    this.startedAt = app.clock.now();
    this.graceEndsAt = this.startedAt + app.settings.graceMs;
    this.killAt = this.graceEndsAt + app.settings.forceExitMarginMs;
  }

  get isOk(): boolean {
    return this.app.results.isOk;
  }

  /** Work that was cut would hold the process, and a job that has gone back must not run on. */
  get lingerMs(): number | undefined {
    const { state, work } = this.app;
    return state.ending === 'deploy' && work.cut.length === 0 ? work.lingerMs : undefined;
  }

  /** Never rejects. */
  async execute(): Promise<ShutdownReport> {
    const { work, runner, clock, settings, journal, state } = this.app;
    const { delayMs = 0 } = this;
    const timing = { ...settings, delayMs };
    log.info(`Shutting down (${this.reason})${delayMs ? `, still serving for ${delayMs} ms` : ''}`);
    withdrawReport(settings.reportFile);
    journal.note({ isDraining: true });
    work.start(runner.deadlineMs(timing) - this.app.elapsedMs);
    this.logProgress();
    if (delayMs) await sleep(clock, delayMs);
    await runner.run(timing, this.startedAt);

    this.progress = 'closing';
    const closing = this.closing();
    for (const slot of Object.keys(CLOSING) as (keyof typeof CLOSING)[])
      await this.runAll(closing[slot](), CLOSING[slot]);
    const report = this.end();
    if (state.ending === 'close') this.summarize();
    return report;
  }

  summarize(stillOpen?: ShutdownReport['stillOpen'], hasWaitRunOut = false): void {
    if (this.progress === 'summarized') return;
    this.progress = 'summarized';
    this.stillOpen = stillOpen;
    // The app's code may have run on since the report was written.
    const isExit = this.app.state.ending !== 'close';
    if (isExit) this.unfinished = this.app.work.unfinished();
    const report = isExit ? this.write() : this.report();
    const { work, settings } = this.app;
    const advice = adviseOnCalls(work.callsLeft(), work.ledger.brokenCalls, settings);
    const { level, text } = describeEnd(report, this.delayMs, hasWaitRunOut, advice);
    log[level](text);
  }

  /** Says what was still running, and leaves a report, when the process goes down early. */
  abandon(cause: string): void {
    if (this.progress === 'reported' || this.progress === 'summarized') return;
    const { running } = this.app.runner;
    log.error(`${cause} in mid-drain. Still running: ${describeRunning(running)}`);
    const { report } = outcomeOf({ name: 'process', priority: 0 }, 0, {
      thrown: `${cause} in mid-drain`,
    });
    const pending = describePending(
      running.flatMap((drain) => [drain.name, ...(drain.pending?.() ?? [])]),
    );
    this.app.results.record({ report: { ...report, pending } });
    this.end();
    this.progress = 'summarized';
  }

  get signalListeners(): WorkGroup {
    return this.app.work.signalListeners;
  }

  unrefIdleStores(): void {
    this.app.integrations.unrefIdleResources();
  }

  awaitLastWork(): Promise<unknown> {
    return this.runAll(this.app.integrations.lastWaits(), Infinity);
  }

  flushLogs(isLast: boolean): Promise<unknown> {
    return this.runAll(this.app.sinks.loggers(isLast), FLUSH_MS);
  }

  /** One that fails does not keep the others from going back. */
  requeue(): Promise<unknown> {
    const tasks = this.app.work
      .returnable()
      .map((unit) => ({ name: `${unit.name} requeue`, run: () => unit.requeue?.() }));
    return this.runAll(tasks, GOODBYE_MS);
  }

  report(): ShutdownReport {
    const { results, servers, work, elapsedMs } = this.app;
    if (this.progress === 'closing') this.unfinished = work.unfinished();
    // The wait for the event loop is not part of it.
    if (this.progress === 'steps' || this.progress === 'closing')
      this.durationMs = Math.round(elapsedMs);
    const unfinished = describePending(this.unfinished);
    const report: ShutdownReport = {
      version: 1,
      ok: results.isOk,
      reason: redact(this.reason),
      durationMs: this.durationMs,
      phases: results.byPhase,
      ...(unfinished && { unfinished }),
      ...(this.stillOpen && { stillOpen: this.stillOpen }),
    };
    for (const server of servers) server.annotate?.(report);
    return report;
  }

  /** Writes the report as it stands. */
  write(): ShutdownReport {
    const { settings, journal } = this.app;
    let report = this.report();
    try {
      if (settings.reportFile) writeReport(settings.reportFile, report);
    } catch (error) {
      this.app.fault('reportFile', error);
      report = this.report();
    }
    journal.note({ report });
    return report;
  }

  private closing(): Record<keyof typeof CLOSING, () => Task[]> {
    const { sinks, settings, integrations, state } = this.app;
    const { onReport } = settings;
    return {
      spans: () => sinks.ofReport(),
      secondFlushes: () => sinks.again(),
      onReport: () => (onReport ? [{ name: 'onReport', run: () => onReport(this.report()) }] : []),
      unclosedStores: () => (state.ending === 'close' ? [] : integrations.lastWaits()),
    };
  }

  /** Also holds the event loop, which no budget timer does when `graceMs` is `Infinity`. */
  private logProgress(): void {
    const { clock, journal, runner } = this.app;
    this.cancelProgress = clock.after(PROGRESS_EVERY_MS, () => {
      journal.note({ waitingFor: describeRunning(runner.running) });
      log.info(describeProgress(runner.running, this.app.elapsedMs));
      this.logProgress();
    });
  }

  /** After the last step, each task may use half of the time that is left before the watchdog. */
  private runLast(task: Task, capMs: number): Promise<void> {
    const { runner, state, clock } = this.app;
    const leftMs = state.ending === 'close' ? Infinity : this.killAt - clock.now();
    return runner.runNow(
      { ...task, ...placeOf('database'), quiet: true },
      Math.min(capMs, leftMs / 2),
    );
  }

  private runAll(tasks: Task[], capMs: number): Promise<unknown> {
    return Promise.all(tasks.map((task) => this.runLast(task, capMs)));
  }

  private end(): ShutdownReport {
    this.cancelProgress?.();
    const report = this.write();
    this.progress = 'reported';
    this.app.journal.note({ audit: this.app.audit?.result(this.unfinished) });
    return report;
  }
}
