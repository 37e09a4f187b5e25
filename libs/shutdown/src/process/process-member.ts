import { describeError, type ShutdownReport } from '../../../kit/src/contract/report.js';
import type { WorkGroup } from '../engine/work.js';
import type { Settings } from '../options/settings.js';
import { log } from '../../../kit/src/log.js';
import type { Patches } from '../../../kit/src/patches.js';
import { ending, type Member, type Run } from './ending.js';
import { exitingListener } from './hazards.js';
import { takePidFile } from './pid-file.js';
import { otherListeners } from './other-listeners.js';
import { prepareFile } from './prepare-file.js';
import { isUnderTestRunner, Signals } from './signals.js';
import { catchUncaught, ignoreBrokenOutput } from './uncaught.js';

/** An app, as far as the process needs to know it. */
export interface Drainable {
  readonly settings: Settings;
  readonly patches: Patches;
  readonly work: { readonly signalListeners: WorkGroup };
  readonly finished: Promise<ShutdownReport>;
  /** Set once its shutdown has begun. */
  readonly run?: Run;
  begin(reason: string, signal?: string): void;
  fault(name: string, error: unknown): void;
}

/** All that one app holds of the process: signals, uncaught errors, the pid file and the exit. */
export class ProcessMember implements Member {
  private readonly signals: Signals;
  private releasePidFile?: () => void;
  private isCatching = false;
  private isReleased = false;
  liveOn!: () => void;
  /** Resolves if the shutdown is over, and the process waits for its event loop to empty. */
  readonly livesOn = new Promise<void>((resolve) => (this.liveOn = resolve));

  constructor(private readonly app: Drainable) {
    this.signals = new Signals(app.patches);
  }

  /** Whether `enableShutdownHooks()` is likely to follow, if it has not been called yet. */
  get expectsSignals(): boolean {
    return !isUnderTestRunner();
  }

  get hearsSignals(): boolean {
    return this.signals.areEnabled;
  }

  /** Whether the process is to wait for its event loop to empty, once the shutdown is over. */
  get willLiveOn(): boolean {
    return ending.outlivesSignal;
  }

  enableSignals(signals: readonly string[], addNestsListeners: () => void): void {
    otherListeners.addOwn(signals, addNestsListeners);
    this.signals.enable(signals, this.app.work.signalListeners);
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

  /** `needsHooks` asks for a warning if `enableShutdownHooks()` does not follow. */
  initEnded(needsHooks: boolean, check: (hearsSignals: boolean) => void): void {
    this.signals.initEnded(needsHooks, check);
  }

  whenListenerMayExit(): Promise<void> | undefined {
    const { calling } = otherListeners;
    return calling && exitingListener([calling]) ? this.livesOn : undefined;
  }

  /** Drains every app of the process, then exits. */
  exit(reason: string, failed = false): void {
    if (!this.isReleased) ending.join(this);
    ending.begin({ reason, exits: true, failed });
  }

  drain(reason: string, signal?: string): ReturnType<Member['drain']> {
    // A crash now would skip the later steps, so errors are caught whatever the options say.
    this.catchUncaught();
    this.app.patches.listen(process, 'exit', (code: number) =>
      this.app.run?.abandon(`process.exit(${code}) was called`),
    );
    this.app.begin(reason, signal);
    return { run: this.app.run as Run, finished: this.app.finished };
  }

  fault(name: string, error: unknown): void {
    this.app.fault(name, error);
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
