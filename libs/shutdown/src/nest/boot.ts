import type { NestApp } from './apps.js';
import type { Patches } from '../support/patches.js';
import { nextTurn, within } from '../support/clock.js';

/** After a signal, main.ts usually goes on to init the app. A hybrid app need never do so. */
const START_CAP_MS = 1_000;

/** Follows an app's init, from before its first `onModuleInit` to its last bootstrap hook. */
export class Boot {
  state: 'not started' | 'running' | 'booted' | 'failed' | 'called off' = 'not started';
  private settle!: () => void;
  private readonly ended = new Promise<void>((resolve) => (this.settle = resolve));

  constructor(
    private readonly onStart: () => Promise<void>,
    private readonly onEnd: (booted: boolean) => void,
  ) {}

  follow(app: NestApp, patches: Patches): void {
    patches.wrap(app, 'callInitHook', (callInitHook) => () => {
      // The hooks that close things have begun, and the process is about to end.
      if (this.state === 'called off') return new Promise(() => undefined);
      if (this.state !== 'not started') return callInitHook();
      this.state = 'running';
      return this.failOnError(this.onStart().then(callInitHook));
    });
    patches.wrap(app, 'callBootstrapHook', (callBootstrapHook) => async () => {
      await this.failOnError(callBootstrapHook());
      // A listener with `async: true` that a hook has emitted to starts now, as part of the boot.
      await nextTurn();
      this.end('booted');
    });
  }

  /** Resolves when init has ended, well or not, or has not begun after a moment and never will. */
  async awaitEnd(): Promise<void> {
    if (!(await within(START_CAP_MS, this.ended)) && this.state === 'not started') {
      this.state = 'called off';
      return;
    }
    await this.ended;
  }

  private async failOnError(hooks: Promise<void>): Promise<void> {
    try {
      await hooks;
    } catch (error) {
      this.end('failed');
      throw error;
    }
  }

  private end(state: 'booted' | 'failed'): void {
    if (this.state !== 'running') return;
    this.state = state;
    this.onEnd(state === 'booted');
    this.settle();
  }
}
