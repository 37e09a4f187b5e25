import { outcomeOf, type Task } from '../engine/drain.js';
import { FLUSH_MS } from '../../../kit/src/limits.js';
import { describePending, redact, type ShutdownReport } from '../../../kit/src/contract/report.js';
import { sleep } from '../../../kit/src/wait.js';
import type { WorkGroup } from '../engine/work.js';
import type { Run } from '../process/ending.js';
import type { Journal } from '../process/journal.js';
import type { ServerHooks } from '../servers/server.js';
import type { Audit } from '../tracking/audit.js';
import { withdrawReport, writeReport } from '../process/report-file.js';
import { log } from '../../../kit/src/log.js';
import type { Integrations } from './integrations.js';
import { adviseOnCalls, describeEnd, describeProgress, describeRunning } from './messages.js';
import { CLOSING, placeOf } from './plan.js';
import type { RunningWork } from './running-work.js';
import type { Sinks } from './sinks.js';
import type { Basics } from './steps.js';
import type { WorkSummary } from './work-summary.js';

const PROGRESS_EVERY_MS = 3_000;
/** For work that still runs at the exit to go back to its queue. */
const REQUEUE_MS = 1_000;

interface Needs extends Basics {
  readonly work: RunningWork;
  readonly summary: WorkSummary;
  readonly sinks: Sinks;
  readonly integrations: Integrations;
  readonly servers: readonly ServerHooks[];
  readonly journal: Journal;
  readonly audit: Audit | undefined;
}

/** One shutdown of one app, from the delay to the summary. */
export class ShutdownRun implements Run {
  readonly graceEndsAt: number;
  readonly killAt: number;
  private cancelProgress?: () => void;
  private progress: 'steps' | 'closing' | 'reported' | 'summarized' = 'steps';
  private durationMs = 0;
  private unfinished: string[] = [];
  private stillOpen: ShutdownReport['stillOpen'];

  constructor(private readonly app: Needs) {
    const { startedAt, settings } = app.state;
    this.graceEndsAt = startedAt + settings.graceMs;
    this.killAt = this.graceEndsAt + settings.forceExitMarginMs;
  }

  get isOk(): boolean {
    return this.app.steps.results.isOk;
  }

  /** Work that was cut would hold the process, and a job that has gone back must not run on. */
  get lingerMs(): number | undefined {
    const { state, work, summary } = this.app;
    return state.ending === 'deploy' && summary.cut.length === 0 ? work.lingerMs : undefined;
  }

  /** Never rejects. */
  async execute(): Promise<ShutdownReport> {
    const { work, clock, journal, state } = this.app;
    const { runner } = this.app.steps;
    const { settings, reason, delayMs = 0 } = state;
    const timing = { ...settings, delayMs };
    log.info(`Shutting down (${reason})${delayMs ? `, still serving for ${delayMs} ms` : ''}`);
    withdrawReport(settings.reportFile);
    journal.note({ isDraining: true });
    work.start(runner.deadlineMs(timing) - this.app.state.elapsedMs);
    this.logProgress();
    if (delayMs) await sleep(clock, delayMs);
    await runner.run(timing, state.startedAt);

    this.progress = 'closing';
    const closing = this.closing();
    for (const slot of Object.keys(CLOSING) as (keyof typeof CLOSING)[])
      await this.runAll(closing[slot](), CLOSING[slot]);
    const report = this.end();
    if (!state.endsProcess) this.summarize();
    return report;
  }

  summarize(stillOpen?: ShutdownReport['stillOpen'], hasWaitRunOut = false): void {
    if (this.progress === 'summarized') return;
    this.progress = 'summarized';
    this.stillOpen = stillOpen;
    // The app's code may have run on since the report was written.
    const { work, summary, state } = this.app;
    if (state.endsProcess) {
      this.unfinished = summary.unfinished();
      this.durationMs = Math.round(state.elapsedMs);
    }
    const report = state.endsProcess ? this.write() : this.report();
    const advice = adviseOnCalls(summary.callsLeft(), work.registry.brokenCalls, state.settings);
    const unclosed = hasWaitRunOut ? this.app.integrations.adviseOnUnclosed() : undefined;
    const { level, text } = describeEnd(report, state.delayMs, unclosed, advice);
    log[level](text);
  }

  /** Says what was still running, and leaves a report, when the process goes down early. */
  abandon(cause: string): void {
    if (this.progress === 'reported' || this.progress === 'summarized') return;
    const { running } = this.app.steps.runner;
    log.error(`${cause} in mid-drain. Still running: ${describeRunning(running)}`);
    const { report } = outcomeOf({ name: 'process', priority: 0 }, 0, {
      thrown: `${cause} in mid-drain`,
    });
    const pending = describePending(
      running.flatMap((drain) => [drain.name, ...(drain.pending?.() ?? [])]),
    );
    this.app.steps.results.record({ report: { ...report, pending } });
    this.end();
    this.progress = 'summarized';
  }

  get signalListeners(): WorkGroup {
    return this.app.work.signalListeners;
  }

  ownerOf(socket: object): string | undefined {
    return this.app.integrations.ownerOf(socket);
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
    const tasks = this.app.summary
      .returnable()
      .map((unit) => ({ name: `${unit.name} requeue`, run: () => unit.requeue?.() }));
    return this.runAll(tasks, REQUEUE_MS);
  }

  report(): ShutdownReport {
    const { servers, summary, state } = this.app;
    const { results } = this.app.steps;
    if (this.progress === 'closing') this.unfinished = summary.unfinished();
    if (this.progress === 'steps' || this.progress === 'closing')
      this.durationMs = Math.round(state.elapsedMs);
    const unfinished = describePending(this.unfinished);
    const report: ShutdownReport = {
      version: 1,
      ok: results.isOk,
      reason: redact(state.reason),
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
    const { journal, steps } = this.app;
    const { settings } = this.app.state;
    let report = this.report();
    try {
      if (settings.reportFile) writeReport(settings.reportFile, report);
    } catch (error) {
      steps.fault('reportFile', error);
      report = this.report();
    }
    journal.note({ report });
    return report;
  }

  private closing(): Record<keyof typeof CLOSING, () => Task[]> {
    const { sinks, integrations, state } = this.app;
    const { onReport } = state.settings;
    return {
      spans: () => sinks.ofReport(),
      secondFlushes: () => sinks.again(),
      onReport: () => (onReport ? [{ name: 'onReport', run: () => onReport(this.report()) }] : []),
      lateOutgoing: () => (state.endsProcess ? [this.lateOutgoingWait()] : []),
      unclosedStores: () => (state.endsProcess ? integrations.lastWaits() : []),
    };
  }

  /** What is left when the time is up is named, and is no fault. */
  private lateOutgoingWait(): Task {
    const { work, steps, clock } = this.app;
    return {
      name: 'outgoing work',
      timesItself: true,
      run: async ({ budgetMs }) => {
        // A pool's close can resolve a turn before its sockets end and its listeners hear of it.
        await clock.nextTurn();
        const timeUp = new AbortController();
        const ended = work.waitFor(work.outgoing, timeUp.signal);
        await steps.wait(ended, { ms: budgetMs, silent: true });
        timeUp.abort();
      },
    };
  }

  /** Also holds the event loop, which no budget timer does when `graceMs` is `Infinity`. */
  private logProgress(): void {
    const { clock, journal } = this.app;
    const { runner } = this.app.steps;
    this.cancelProgress = clock.after(PROGRESS_EVERY_MS, () => {
      journal.note({ waitingFor: describeRunning(runner.running) });
      log.info(describeProgress(runner.running, this.app.state.elapsedMs));
      this.logProgress();
    });
  }

  /** After the last step, each task may use half of the time that is left before the watchdog. */
  private runLast(task: Task, capMs: number): Promise<unknown> {
    const { steps, state, clock } = this.app;
    const leftMs = state.endsProcess ? this.killAt - clock.now() : Infinity;
    return steps.runner.runNow(
      {
        ...task,
        ...placeOf('database'),
        quiet: true,
        timeoutMs: Math.min(capMs, task.timeoutMs ?? Infinity),
      },
      leftMs / 2,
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
