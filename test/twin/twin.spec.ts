// Builds an app from a seed, and runs it with and without the module. Whatever was delivered or stored
// under stock Nest must be with the module too, once, and its exit must be no worse.
import { IN_ECOSYSTEM } from '../support/apps';
import { ECOSYSTEM_TRAITS } from './ecosystem-traits';
import { stockDelivers } from './expectations';
import { judge } from './judge';
import { composedPlan, planOfTraits, type Piece, type Plan, type Surrounding } from './plan';
import { run } from './run';
import { TRAITS } from './traits';

const TIMEOUT_MS = 300_000;
const seeds = (byDefault: string) =>
  (process.env.TWIN_SEEDS ?? byDefault).split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });

async function compare(plan: Plan) {
  const [stock, ours] = await Promise.all([run(plan, true), run(plan, false)]);
  return { faults: judge(plan, stock, ours), output: ours.output };
}

/** Leaves out each part without which the app still fails. */
async function shrink(plan: Plan) {
  let smallest = plan;
  for (const key of ['pieces', 'traits', 'surroundings']) {
    for (const part of plan[key]) {
      const smaller = { ...smallest, [key]: smallest[key].filter((one) => one !== part) };
      if ((await compare(smaller)).faults.length > 0) smallest = smaller;
    }
  }
  return smallest;
}

async function expectNoWorse(plan: Plan) {
  const { faults, output } = await compare(plan);
  if (faults.length === 0) return;
  const shown = process.env.TWIN_SHRINK ? await shrink(plan) : plan;
  throw new Error(
    `${faults.join('; ')}\n${JSON.stringify(shown)}\n${output.replace(/^@ serving.*\n/gm, '')}`,
  );
}

describe('an app of hand-written traits', () => {
  const lists = IN_ECOSYSTEM
    ? [
        { of: ECOSYSTEM_TRAITS, min: 2, max: 4 },
        { of: TRAITS, min: 1, max: 4 },
      ]
    : [{ of: TRAITS, min: 3, max: 8 }];
  it.each(seeds(IN_ECOSYSTEM ? '1-6' : '1-3'))(
    'is no worse than on stock Nest: seed %d',
    (seed) => expectNoWorse(planOfTraits(seed, lists)),
    TIMEOUT_MS,
  );

  // These run whatever the seeds are. The retry is delivered only where the process lives on.
  if (!IN_ECOSYSTEM)
    it.each<[string, Surrounding[]]>([
      ['request that is sent as a store closes', []],
      ['rxjs retry that nothing awaits', ['PID 1']],
    ])(
      'is no worse with a %s',
      (trait, surroundings) =>
        expectNoWorse({ pieces: [], traits: [trait], workMs: 300, surroundings }),
      TIMEOUT_MS,
    );
});

if (!IN_ECOSYSTEM)
  describe('an app of composed pieces', () => {
    const isUseful = (plan: Plan) => plan.pieces.some((piece) => stockDelivers(piece, plan));
    it.each(seeds('1-6'))(
      'is no worse than on stock Nest: seed %d',
      (seed) => expectNoWorse(composedPlan(seed, isUseful)),
      TIMEOUT_MS,
    );

    const REQUEST: Piece = {
      starter: 'request',
      shape: 'async method',
      length: 'brief',
      need: 'a reply',
    };
    // Each of these has failed once, and so runs whatever the seeds are.
    it.each<[string, Partial<Piece>, Surrounding[]]>([
      ['under Sentry and traffic', {}, ['an agent', 'steady traffic']],
      [
        'with a request that awaits a job',
        { need: "another job's result" },
        ['closes in the last hook'],
      ],
      ['with a plain WebSocket', { starter: 'plain WebSocket', length: 'past a goodbye' }, ['TLS']],
      ['with an async generator', { shape: 'generator' }, []],
      [
        'with a late write as PID 1',
        { starter: 'timer', shape: 'plain function', need: 'a pool that nobody closes' },
        ['PID 1'],
      ],
    ])(
      'is no worse %s',
      (_what, piece, surroundings) =>
        expectNoWorse({ pieces: [{ ...REQUEST, ...piece }], traits: [], surroundings }),
      TIMEOUT_MS,
    );
  });
