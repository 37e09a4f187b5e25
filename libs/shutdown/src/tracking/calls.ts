import type { State } from '../contract/state.js';
import type { Clock } from '../engine/clock.js';
import type { WorkGroup } from '../engine/work.js';
import { otherListeners } from '../process/other-listeners.js';
import { follow } from './follow.js';
import type { Observer } from './wrapper.js';

interface Options {
  /** Where to keep the calls from the boot, for whoever wants to know of them. */
  readonly fromBoot?: WorkGroup;
  /** Leaves out what another signal listener calls, which may be waiting for `app.close()`. */
  readonly skipsListeners?: boolean;
}

/** Counts the calls of methods as work, but for those that began during the boot, and the waits of loops from then. */
export class Calls {
  /** True for the rest of the tick in which a call from the boot, or one that followed it, has ended. */
  private isInLoop = false;
  private loopsBeganAt?: number;

  constructor(
    private readonly app: { readonly state: State; readonly clock: Clock },
    private readonly work: WorkGroup,
    private readonly options: Options = {},
  ) {}

  observe(name: string): Observer {
    const { state } = this.app;
    const { work } = this;
    const unit = { name };
    const spent = { ms: 0 };
    const skipsListeners = this.options.skipsListeners === true;
    return (result, isFresh) => {
      if (skipsListeners && otherListeners.calling) return result;
      if (state.boot !== 'booted') return this.followLoop(name, spent, result, isFresh);
      return this.isInLoop && isFresh
        ? this.followLoop(name, spent, result, true)
        : follow(work, unit, result, isFresh);
    };
  }

  /**
   * A loop makes its next call as the last one ends. A method in which it has spent most of its
   * time is its long poll or its pause. What it calls between those is work.
   */
  private followLoop(
    name: string,
    spent: { ms: number },
    result: unknown,
    isFresh: boolean,
  ): unknown {
    const { state, clock } = this.app;
    const startedAt = clock.now();
    const isWait = (): boolean =>
      spent.ms + clock.now() - startedAt > (clock.now() - (this.loopsBeganAt ?? startedAt)) / 2;
    const isBooted = state.boot === 'booted';
    const group = isBooted ? this.work : this.options.fromBoot;
    const unit = isBooted
      ? Object.defineProperty({ name }, 'isIgnored', { get: isWait })
      : { name };
    const followed = group ? follow(group, unit, result, isFresh) : result;
    if (!isFresh) return followed;
    return (followed as Promise<unknown>).finally(() => {
      if (state.boot !== 'booted') return;
      this.loopsBeganAt ??= startedAt;
      spent.ms += clock.now() - startedAt;
      this.isInLoop = true;
      process.nextTick(() => (this.isInLoop = false));
    });
  }
}
