import type { State } from '../contract/state.js';
import type { WorkGroup } from '../engine/work.js';
import { follow } from './follow.js';
import type { Observer } from './wrapper.js';

/** Counts the calls of methods as work, but for those that began during the boot, and loops from then. */
export class Calls {
  /** True for the rest of the tick in which a call from the boot, or one that followed it, has ended. */
  private isInLoop = false;

  constructor(
    private readonly state: State,
    private readonly work: WorkGroup,
    /** Where to keep the calls that are not work, for whoever wants to know of them. */
    private readonly loops?: WorkGroup,
  ) {}

  /**
   * A loop makes its next call as the last one ends. Its long poll is the method that ran when the
   * boot ended. What it calls between two polls is work.
   */
  observe(name: string): Observer {
    const { state, work, loops } = this;
    const unit = { name };
    let isLongPoll = false;
    return (result, isFresh) => {
      const isBooted = state.boot === 'booted';
      if (isBooted && !(this.isInLoop && isFresh)) return follow(work, unit, result, isFresh);
      const group = isBooted && !isLongPoll ? work : loops;
      const followed = group ? follow(group, unit, result, isFresh) : result;
      if (!isFresh) return followed;
      return (followed as Promise<unknown>).finally(() => {
        if (state.boot !== 'booted') return;
        isLongPoll ||= !isBooted;
        this.isInLoop = true;
        process.nextTick(() => (this.isInLoop = false));
      });
    };
  }
}
