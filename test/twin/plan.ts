// What a seed of the twin test stands for. Each piece of work is drawn from four independent choices.
import fc from 'fast-check';

/** The limits are scaled down, so that work can be on either side of each. */
export const LIMITS = { graceMs: 10_000, lingerMs: 800, forceExitMarginMs: 1_000 };

/** How long a piece goes on after the signal. The module's fixed caps are half a second and a second. */
export const LENGTHS = {
  brief: 100,
  'past lingerMs': 900,
  'past a goodbye': 1_600,
  'past the grace': 60_000,
};

export const STARTERS = [
  'request',
  'request that has answered',
  'job',
  'message',
  'socket',
  'plain WebSocket',
  'timer',
  'interval',
  'loop from the boot',
  'hook',
  'signal listener',
] as const;

export const SHAPES = [
  'async method',
  'generator',
  'decorated method',
  'compiled method',
  'arrow field',
  'plain function',
  'request scope',
] as const;

export const NEEDS = [
  'a reply',
  'a pool that a hook closes',
  'a pool that nobody closes',
  'a Redis client that nobody closes',
  'a client that we do not know',
  "another job's result",
] as const;

/** Each is drawn for one app in so many. */
const SURROUNDINGS = {
  Fastify: 2,
  'PID 1': 2,
  'app.close()': 6,
  'a delay': 4,
  'an agent': 4,
  'steady traffic': 3,
  TLS: 4,
  'HTTP/2': 5,
  'an idle WebSocket client': 5,
  'closes in the last hook': 2,
};
export type Surrounding = keyof typeof SURROUNDINGS;

export interface Piece {
  starter: (typeof STARTERS)[number];
  shape: (typeof SHAPES)[number];
  length: keyof typeof LENGTHS;
  need: (typeof NEEDS)[number];
}

export interface Plan {
  pieces: Piece[];
  /** Hand-written scenes, for what is particular to one library. They run on the default limits. */
  traits: string[];
  /** How long the work of those goes on. */
  workMs?: number;
  surroundings: Surrounding[];
}

const piece = fc.record<Piece>({
  starter: fc.constantFrom(...STARTERS),
  shape: fc.constantFrom(...SHAPES),
  length: fc.oneof(
    { arbitrary: fc.constantFrom('brief', 'brief', 'past lingerMs', 'past a goodbye'), weight: 19 },
    { arbitrary: fc.constant('past the grace'), weight: 1 },
  ),
  need: fc.constantFrom(...NEEDS),
});

const someOf = (names: Surrounding[]) =>
  fc
    .tuple(...names.map((name) => fc.nat(SURROUNDINGS[name] - 1)))
    .map((draws) => names.filter((_name, index) => draws[index] === 0));

const draw = (plan: fc.Arbitrary<Plan>, seed: number) =>
  fc.sample(fc.noBias(plan), { seed, numRuns: 1 })[0];

/** `isUseful` leaves out the plans in which stock Nest need deliver nothing, since those have no control. */
export function composedPlan(seed: number, isUseful: (plan: Plan) => boolean) {
  const plan = fc.record({
    pieces: fc.array(piece, { minLength: 1, maxLength: 5 }),
    traits: fc.constant([]),
    surroundings: someOf(Object.keys(SURROUNDINGS) as Surrounding[]),
  });
  return draw(plan.filter(isUseful), seed);
}

/** Takes between `min` and `max` traits from each list. */
export function planOfTraits(seed: number, lists: { of: object; min: number; max: number }[]) {
  const chosen = lists.map(({ of, min, max }) =>
    fc.subarray(Object.keys(of), { minLength: min, maxLength: max }),
  );
  const plan = fc.record({
    pieces: fc.constant([]),
    traits: fc.tuple(...chosen).map((all) => all.flat()),
    workMs: fc.integer({ min: 100, max: 400 }),
    surroundings: someOf(['Fastify', 'PID 1', 'app.close()', 'an agent']),
  });
  return draw(plan, seed);
}

/** The name of a piece in the app's output and in the stores. */
export const idOf = (index: number) => `piece${index}`;
