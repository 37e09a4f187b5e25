// @ts-check
import fc from 'fast-check';
import { AGENTS } from '../production.js';

export const FAULTS = /** @type {const} */ ([
  'Redis stopped',
  'Redis frozen',
  'PostgreSQL stopped',
  'PostgreSQL frozen',
  'second signal',
  'closed stdout',
  'full stdout',
  'hook throws',
  'hook hangs',
  'blocked event loop',
]);

/** @type {(min: number, max: number) => fc.Arbitrary<number>} */
const between = (min, max) => fc.noBias(fc.integer({ min, max }));

const PLAN = fc.noBias(
  fc.record({
    adapter: fc.constantFrom('express', 'fastify'),
    agent: fc.constantFrom(...AGENTS),
    /** What the signal's time is counted from: the start of the process, its init hooks, or its readiness. */
    signalFrom: fc.constantFrom(
      'start',
      'init',
      'init',
      'ready',
      'ready',
      'ready',
      'ready',
      'ready',
    ),
    signalShare: between(0, 100),
    delayMs: fc.constantFrom(0, 200),
    faults: fc.uniqueArray(fc.constantFrom(...FAULTS), { maxLength: 2 }),
    /** From the signal. */
    faultAfterMs: between(0, 300),
    blockMs: between(100, 5_000),
    extras: fc.subarray(['request that never settles', 'long transaction']),
    asPid1: fc.boolean(),
  }),
);

/** @typedef {ReturnType<typeof planOf>} Plan */

/**
 * All that is drawn at random for one restart.
 *
 * @param {number} seed
 */
export function planOf(seed) {
  const [plan] = fc.sample(PLAN, { seed, numRuns: 1 });
  if (!plan) throw new Error('fast-check drew no plan');
  return { seed, ...plan };
}

/**
 * PID 1 ignores a signal that comes before any code has run, with any library or none.
 *
 * @param {Plan} plan
 */
export const isPid1 = ({ asPid1, signalFrom }) => asPid1 && signalFrom !== 'start';

/**
 * The default, but for a restart with faults. Many of those use all the time that there is.
 *
 * @param {Plan} plan
 */
export const graceOf = ({ faults }) => (faults.length > 0 ? 4_000 : 25_000);
