import type { Clock } from './clock.js';

/** How often to look at something that has no event. */
export const POLL_MS = 10;

/** A wait that runs out is a fault with this `name`. One that loses nothing then is `silent`. */
export type Limit = { readonly ms: number } & (
  { readonly name: string } | { readonly silent: true }
);

/** Waits for a promise, or polls a condition. Resolves to whether it came in time, and rejects if the promise does. */
export type Wait = (
  until: PromiseLike<unknown> | (() => boolean),
  limit: Limit,
) => Promise<boolean>;

export function createWait(clock: Clock, record: (name: string, ms: number) => void): Wait {
  return (until, limit) => {
    let cancelTimer: (() => void) | undefined;
    let cancelPoll: (() => void) | undefined;
    return new Promise<boolean>((resolve, reject) => {
      cancelTimer = clock.after(limit.ms, () => {
        if ('name' in limit) record(limit.name, limit.ms);
        resolve(false);
      });
      if (typeof until !== 'function') return void until.then(() => resolve(true), reject);
      const poll = (): void => {
        if (until()) resolve(true);
        else cancelPoll = clock.after(POLL_MS, poll);
      };
      poll();
    }).finally(() => {
      cancelTimer?.();
      cancelPoll?.();
    });
  };
}

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}
