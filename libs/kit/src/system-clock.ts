import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import type { Clock } from './clock.js';

// Taken now, since a test's fake timers replace the globals, and some these too. A drain would stall.
const { clearTimeout, setImmediate, setTimeout } = timers;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

function start(ms: number, callback: () => void, holdsProcess: boolean): () => void {
  if (ms > LONGEST_TIMER_MS) return () => undefined;
  const timer = setTimeout(callback, Math.max(0, ms));
  if (!holdsProcess) timer.unref();
  return () => clearTimeout(timer);
}

/** `after` holds the event loop: otherwise a hook that hangs would end the process with 0. */
export const systemClock: Clock = {
  now: () => performance.now(),
  after: (ms, callback) => start(ms, callback, true),
  idly: (ms, callback) => start(ms, callback, false),
  nextTurn,
};

/** Resolves once everything that is already queued, ticks and promises alike, has run. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
