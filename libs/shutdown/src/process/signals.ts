import { setTimeout, clearTimeout } from 'node:timers';
import { isatty } from 'node:tty';
import { log } from '../lifecycle/log.js';
import { Patches } from '../lifecycle/patches.js';
import { clock, nextTurn } from '../lifecycle/system-clock.js';
import { ending } from './ending.js';

/** After any other signal, Nest's own ending follows the drain. */
const EXIT_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'];
/** Wrappers such as npm pass Ctrl+C on, so one key press can arrive twice. */
const SAME_KEY_PRESS_MS = 1_000;
/** An application context can call `enableShutdownHooks()` only after it has booted. */
const HOOKS_CHECK_AFTER_MS = 1_000;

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
  }

  enable(signals: readonly string[]): void {
    for (const signal of signals) {
      if (!this.enabled.has(signal)) this.listen(signal, this.patches);
      this.enabled.add(signal);
    }
  }

  /** Workers start during init, before an application context can enable any hook. */
  initStarted(): void {
    for (const signal of EXIT_SIGNALS) this.listen(signal, this.duringInit);
  }

  initEnded(booted: boolean): void {
    // A signal that came during synchronous code is dispatched up to two turns later, and is lost
    // if it has no listener by then.
    void nextTurn()
      .then(nextTurn)
      .then(() => ending.done ?? this.duringInit.restore());
    if (!booted || isUnderTestRunner()) return;
    const check = setTimeout(() => this.warnIfDisabled(), HOOKS_CHECK_AFTER_MS).unref();
    this.patches.onRestore(() => clearTimeout(check));
  }

  private warnIfDisabled(): void {
    if (this.enabled.size > 0 || ending.done) return;
    log.warn(
      'app.enableShutdownHooks() was not called, so a signal will kill this app without a drain. ' +
        'Call it in main.ts.',
    );
  }

  private listen(signal: string, patches: Patches): void {
    patches.listen(process, signal, () => {
      if (signal === 'SIGINT' && this.isSecondKeyPress()) process.exit(130);
      ending.begin({ reason: signal, signal, exits: EXIT_SIGNALS.includes(signal) });
    });
  }

  private isSecondKeyPress(): boolean {
    this.firstInterruptAt ??= clock.now();
    return clock.now() - this.firstInterruptAt > SAME_KEY_PRESS_MS && [0, 1, 2].some(isatty);
  }
}

/** Not by environment variables: an app that a test spawns inherits those, and should warn. */
function isUnderTestRunner(): boolean {
  return ['expect', 'describe', '__vitest_worker__'].some((name) => name in globalThis);
}
