import type { State } from '../../../kit/src/contract/state.js';
import type { Wait } from '../../../kit/src/wait.js';
import type { NestApp } from './apps.js';
import type { Patches } from '../../../kit/src/patches.js';
import { nextTurn } from '../../../kit/src/system-clock.js';

/** How long `main.ts` gets to begin the init, after a signal that came before it. */
const INIT_BEGINS_WITHIN_MS = 1_000;

/** Watches an app's init, from before its first `onModuleInit` to its last bootstrap hook. */
export class Boot {
  private settle!: () => void;
  private readonly ended = new Promise<void>((resolve) => (this.settle = resolve));

  constructor(
    private readonly state: { boot: State['boot'] },
    private readonly onStart: () => Promise<void>,
    private readonly onEnd: () => void,
  ) {}

  watch(app: NestApp, patches: Patches): void {
    patches.wrap(app, 'callInitHook', (callInitHook) => () => {
      // The hooks that close things have begun, and the process is about to end.
      if (this.state.boot === 'called off') return new Promise(() => undefined);
      if (this.state.boot !== 'not started') return callInitHook();
      this.state.boot = 'running';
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
  async awaitEnd(wait: Wait): Promise<void> {
    // After a signal, main.ts usually goes on to init the app. A hybrid app need never do so.
    if (
      !(await wait(this.ended, { ms: INIT_BEGINS_WITHIN_MS, silent: true })) &&
      this.state.boot === 'not started'
    ) {
      this.state.boot = 'called off';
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
    if (this.state.boot !== 'running') return;
    this.state.boot = state;
    this.onEnd();
    this.settle();
  }
}
