// Taken from the modules, not from the globals, so that a test's fake timers cannot stall a drain.
import { performance } from 'node:perf_hooks';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { within as withinOn, type Clock } from '../engine/clock.js';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Its timers hold the event loop: otherwise a hook that hangs would end the process with 0. */
export const clock: Clock = {
  now: () => performance.now(),
  after(ms, callback) {
    if (ms > LONGEST_TIMER_MS) return () => undefined;
    const timer = setTimeout(callback, Math.max(0, ms));
    return () => clearTimeout(timer);
  },
  nextTurn,
};

/** Resolves once everything that is already queued, ticks and promises alike, has run. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

/** Resolves to whether `work` was fulfilled within `ms`. Rejects if `work` does so first. */
export function within(ms: number, work: PromiseLike<unknown>): Promise<boolean> {
  return withinOn(clock, ms, work);
}

/** How long a connection gets to close politely, so that a dead server cannot use up the window. */
export const CLOSE_CAP_MS = 1_000;

/** How long work that was on the wire at the signal may take to arrive, for the same reason. */
export const LAST_DELIVERY_CAP_MS = 500;
