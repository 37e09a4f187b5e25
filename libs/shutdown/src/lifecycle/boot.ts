import type { NestApp } from './nest-apps.js';
import type { Patches } from './patches.js';

/** Follows an app's init, from before its first `onModuleInit` to its last bootstrap hook. */
export class Boot {
  state: 'not started' | 'running' | 'booted' | 'failed' = 'not started';
  private settle!: () => void;
  /** Resolves when init has ended, well or not. */
  readonly ended = new Promise<void>((resolve) => (this.settle = resolve));

  constructor(
    private readonly onStart: () => Promise<void>,
    private readonly onEnd: (booted: boolean) => void,
  ) {}

  follow(app: NestApp, patches: Patches): void {
    patches.wrap(app, 'callInitHook', (callInitHook) => () => {
      if (this.state !== 'not started') return callInitHook();
      this.state = 'running';
      return this.failOnError(this.onStart().then(callInitHook));
    });
    patches.wrap(app, 'callBootstrapHook', (callBootstrapHook) => async () => {
      await this.failOnError(callBootstrapHook());
      this.end('booted');
    });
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
