import { describeError, type ShutdownReport } from '../engine/report.js';
import type { Settings } from '../options/settings.js';
import { log } from '../support/log.js';
import type { Patches } from '../support/patches.js';
import { ending, type Member } from './ending.js';
import { takePidFile } from './pid-file.js';
import { prepareFile } from './prepare-file.js';
import { addKnownListeners, Signals } from './signals.js';
import { catchUncaught, ignoreBrokenOutput } from './uncaught.js';

/** An app, as far as the process needs to know it. */
export interface Drainable {
  readonly settings: Settings;
  readonly patches: Patches;
  readonly finished: Promise<ShutdownReport>;
  /** Set once its shutdown has begun. */
  readonly run?: {
    readonly killAt: number;
    readonly expectsErrors: boolean;
    abandon(cause: string): void;
  };
  begin(reason: string, signal?: string): void;
  fault(name: string, error: unknown): void;
  flushLogs(): Promise<unknown>;
  requeue(): Promise<unknown>;
}

/** All that one app holds of the process: signals, uncaught errors, the pid file and the exit. */
export class ProcessMember implements Member {
  private readonly signals: Signals;
  private releasePidFile?: () => void;
  private isCatching = false;
  private isReleased = false;

  constructor(private readonly app: Drainable) {
    this.signals = new Signals(app.patches);
  }

  get killAt(): number {
    return this.app.run?.killAt ?? 0;
  }

  enableSignals(signals: readonly string[], addNestsListeners: () => void): void {
    addKnownListeners(addNestsListeners);
    this.signals.enable(signals);
    ending.join(this);
  }

  async initStarted(): Promise<void> {
    const { pidFile, reportFile, shutdownOnUncaught } = this.app.settings;
    this.signals.initStarted();
    ending.join(this);
    if (reportFile) prepareFile('reportFile', reportFile);
    if (pidFile) this.releasePidFile = await takePidFile(pidFile);
    if (shutdownOnUncaught) this.catchUncaught();
  }

  /** `needsHooks` asks for a warning if `enableShutdownHooks()` does not follow. If it does, `check` is called. */
  initEnded(needsHooks: boolean, check: () => void): void {
    this.signals.initEnded(needsHooks, check);
  }

  /** Drains every app of the process, then exits. */
  exit(reason: string, failed = false): void {
    if (!this.isReleased) ending.join(this);
    ending.begin({ reason, exits: true, failed });
  }

  async drain(reason: string, signal?: string): Promise<boolean> {
    // A crash now would skip the later steps, so errors are caught whatever the options say.
    this.catchUncaught();
    this.app.patches.listen(process, 'exit', (code: number) =>
      this.abandon(`process.exit(${code}) was called`),
    );
    this.app.begin(reason, signal);
    return (await this.app.finished).ok;
  }

  abandon(cause: string): void {
    this.app.run?.abandon(cause);
  }

  flushLogs(): Promise<unknown> {
    return this.app.flushLogs();
  }

  requeue(): Promise<unknown> {
    return this.app.requeue();
  }

  release(): void {
    this.isReleased = true;
    ending.leave(this);
    this.app.patches.restore();
    this.releasePidFile?.();
    this.releasePidFile = undefined;
  }

  private catchUncaught(): void {
    if (this.isCatching) return;
    this.isCatching = true;
    ignoreBrokenOutput(this.app.patches);
    catchUncaught(this.app.patches, (error, event) => {
      if (this.app.run?.expectsErrors)
        return log.warn(`${event} after the stores closed: ${describeError(error).message}`);
      this.exit(event, true);
      this.app.fault(event, error);
      const { shutdownOnUncaught: callback } = this.app.settings;
      if (typeof callback !== 'function') return;
      new Promise((resolve) => resolve(callback(error))).catch((thrown: unknown) =>
        log.error(`shutdownOnUncaught threw: ${describeError(thrown).message}`, thrown),
      );
    });
  }
}
