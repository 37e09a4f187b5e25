import cluster from 'node:cluster';
import { constants } from 'node:os';
import type { WorkGroup } from '../engine/work.js';
import { log } from '../../../kit/src/log.js';
import { Patches } from '../../../kit/src/patches.js';
import { nextTurn, systemClock as clock } from '../../../kit/src/system-clock.js';
import { ending } from './ending.js';
import { exitProcess } from './exit.js';
import { exitingListener } from './hazards.js';
import { otherListeners } from './other-listeners.js';
import { isCtrlC } from './terminal.js';

/** After any other signal, Nest's own ending follows the drain. */
const EXIT_SIGNALS: readonly string[] = ['SIGTERM', 'SIGINT', 'SIGHUP'];

/** By this time after the boot, `main.ts` has enabled the hooks and listens, if it is going to. */
const MAIN_ENDS_WITHIN_MS = 1_000;
/** Two Ctrl+C signals that are closer than this come from one key press. */
const SAME_KEY_PRESS_MS = 1_000;

const beforeInit = new Patches();

/**
 * The kernel drops a signal that PID 1 has no handler for, so a container that is stopped while
 * its providers connect would boot and run on. This ends it, as the signal ends any other process.
 */
export function dieOnSignalsUntilInit(): void {
  if (process.pid !== 1) return;
  beforeInit.restore();
  for (const signal of EXIT_SIGNALS) {
    const die = (): unknown =>
      process.listenerCount(signal) === 1 && process.exit(exitCodeOf(signal));
    otherListeners.addOwn([signal], () => beforeInit.listen(process, signal, die));
  }
}

/** What a shell reports for a process that died of the signal. */
export function exitCodeOf(signal: string): number {
  return 128 + constants.signals[signal as NodeJS.Signals];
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

  get areEnabled(): boolean {
    return this.enabled.size > 0;
  }

  /** `listeners` holds the promises that the app's own listeners return. */
  enable(signals: readonly string[], listeners: WorkGroup): void {
    if (!this.areEnabled) this.listenToPm2();
    for (const signal of signals) {
      if (this.enabled.has(signal)) continue;
      this.enabled.add(signal);
      const listener = this.listen(signal, this.patches);
      if (EXIT_SIGNALS.includes(signal))
        otherListeners.wrapOthers(signal, listener, listeners, this.patches);
    }
  }

  /** Workers start during init, before an application context can enable any hook. */
  initStarted(): void {
    for (const signal of EXIT_SIGNALS) this.listen(signal, this.duringInit);
    beforeInit.restore();
  }

  /** `check` is called a moment later, if the app then still runs, with whether it hears signals. */
  initEnded(needsHooks: boolean, check: (hearsSignals: boolean) => void): void {
    // A signal that came during synchronous code is dispatched up to two turns later, and is lost
    // if it has no listener by then.
    void nextTurn()
      .then(nextTurn)
      .then(() => ending.done ?? this.duringInit.restore());
    if (!needsHooks || isUnderTestRunner()) return;
    // An application context can call `enableShutdownHooks()` only after it has booted.
    this.patches.onRestore(clock.idly(MAIN_ENDS_WITHIN_MS, () => this.warn(check)));
  }

  private warn(check: (hearsSignals: boolean) => void): void {
    if (ending.done) return;
    check(this.areEnabled);
    if (!this.areEnabled) {
      return log.warn(
        'app.enableShutdownHooks() was not called, so a signal will kill this app without a drain. ' +
          'Call it in main.ts.',
      );
    }
    const warning = exitingListener(otherListeners.of('SIGTERM'));
    if (warning) log.warn(warning);
  }

  private listen(signal: string, patches: Patches): () => void {
    const listener = (): void => {
      if (isCtrlC(signal) && this.isSecondKeyPress()) exitProcess(exitCodeOf(signal), signal);
      ending.begin({ reason: signal, signal, exits: EXIT_SIGNALS.includes(signal) });
    };
    otherListeners.addOwn([signal], () => patches.listen(process, signal, listener));
    return listener;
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

  /** Wrappers such as npm pass Ctrl+C on, so one key press can arrive twice. */
  private isSecondKeyPress(): boolean {
    this.firstInterruptAt ??= clock.now();
    return clock.now() - this.firstInterruptAt > SAME_KEY_PRESS_MS;
  }
}

/** Not by environment variables: an app that a test spawns inherits those, and should warn. */
export function isUnderTestRunner(): boolean {
  return ['expect', 'describe', '__vitest_worker__'].some((name) => name in globalThis);
}
