import cluster from 'node:cluster';
import { constants } from 'node:os';
import { setTimeout, clearTimeout } from 'node:timers';
import { isatty } from 'node:tty';
import { acrossCopies } from '../support/across-copies.js';
import { log } from '../support/log.js';
import { Patches } from '../support/patches.js';
import { clock, nextTurn } from '../support/clock.js';
import { ending } from './ending.js';
import { exitingListener } from './hazards.js';

/** After any other signal, Nest's own ending follows the drain. */
const EXIT_SIGNALS: readonly string[] = ['SIGTERM', 'SIGINT', 'SIGHUP'];
/** Wrappers such as npm pass Ctrl+C on, so one key press can arrive twice. */
const SAME_KEY_PRESS_MS = 1_000;
/** An application context can call `enableShutdownHooks()` only after it has booted. */
const HOOKS_CHECK_AFTER_MS = 1_000;

const beforeInit = new Patches();
/** The listeners of this package and of Nest. */
const known = acrossCopies('signal-listeners', () => new WeakSet<object>());

/** Notes the SIGTERM listeners that `add` adds as ones that do not end a drain. */
export function addKnownListeners(add: () => void): void {
  const before = process.listeners('SIGTERM');
  add();
  for (const listener of process.listeners('SIGTERM'))
    if (!before.includes(listener)) known.add(listener);
}

/**
 * The kernel drops a signal that PID 1 has no handler for, so a container that is stopped while
 * its providers connect would boot and run on. This ends it, as the signal ends any other process.
 */
export function dieOnSignalsUntilInit(): void {
  if (process.pid !== 1) return;
  beforeInit.restore();
  for (const signal of EXIT_SIGNALS) {
    beforeInit.listen(process, signal, () => {
      if (process.listenerCount(signal) === 1) process.exit(exitCodeOf(signal));
    });
  }
}

/** What a shell reports for a process that died of the signal. */
export function exitCodeOf(signal: string): number {
  return 128 + constants.signals[signal as NodeJS.Signals];
}

export function isCtrlC(signal: string): boolean {
  return signal === 'SIGINT' && [0, 1, 2].some(isatty);
}

/**
 * Listens to the signals that Nest was told to, ahead of Nest. Without `enableShutdownHooks()`
 * it listens only during init, so such an app still dies on a signal as it always did.
 */
export class Signals {
  private readonly enabled = new Set<string>();
  private readonly duringInit = new Patches();
  private firstInterruptAt?: number;

  constructor(private readonly patches: Patches) {
    patches.onRestore(() => this.duringInit.restore());
    patches.onRestore(() => beforeInit.restore());
  }

  enable(signals: readonly string[]): void {
    if (this.enabled.size === 0) this.listenToPm2();
    for (const signal of signals) {
      if (!this.enabled.has(signal)) this.listen(signal, this.patches);
      this.enabled.add(signal);
    }
  }

  /** Workers start during init, before an application context can enable any hook. */
  initStarted(): void {
    for (const signal of EXIT_SIGNALS) this.listen(signal, this.duringInit);
    beforeInit.restore();
  }

  /** `check` is called a moment later, if the app then still runs and hears signals. */
  initEnded(needsHooks: boolean, check: () => void): void {
    // A signal that came during synchronous code is dispatched up to two turns later, and is lost
    // if it has no listener by then.
    void nextTurn()
      .then(nextTurn)
      .then(() => ending.done ?? this.duringInit.restore());
    if (!needsHooks || isUnderTestRunner()) return;
    const timer = setTimeout(() => this.warn(check), HOOKS_CHECK_AFTER_MS).unref();
    this.patches.onRestore(() => clearTimeout(timer));
  }

  private warn(check: () => void): void {
    if (ending.done) return;
    if (this.enabled.size === 0) {
      return log.warn(
        'app.enableShutdownHooks() was not called, so a signal will kill this app without a drain. ' +
          'Call it in main.ts.',
      );
    }
    const warning = exitingListener(process.listeners('SIGTERM').filter((one) => !known.has(one)));
    if (warning) log.warn(warning);
    check();
  }

  private listen(signal: string, patches: Patches): void {
    const listener = (): void => {
      if (isCtrlC(signal) && this.isSecondKeyPress()) process.exit(exitCodeOf(signal));
      ending.begin({ reason: signal, signal, exits: EXIT_SIGNALS.includes(signal) });
    };
    known.add(listener);
    patches.listen(process, signal, listener);
  }

  /** With `shutdown_with_message`, pm2 sends this in place of a signal. */
  private listenToPm2(): void {
    if (process.env.pm_id === undefined || !process.channel) return;
    // A listener holds the event loop, which would keep a finished script running.
    if (!cluster.isWorker && process.listenerCount('message') === 0) process.channel.unref();
    this.patches.listen(process, 'message', (message: unknown) => {
      if (message === 'shutdown') ending.begin({ reason: 'pm2 shutdown message', exits: true });
    });
  }

  private isSecondKeyPress(): boolean {
    this.firstInterruptAt ??= clock.now();
    return clock.now() - this.firstInterruptAt > SAME_KEY_PRESS_MS;
  }
}

/** Not by environment variables: an app that a test spawns inherits those, and should warn. */
function isUnderTestRunner(): boolean {
  return ['expect', 'describe', '__vitest_worker__'].some((name) => name in globalThis);
}
