// Builds an app from random traits, and runs it with and without the module. Whatever was delivered
// or stored under stock Nest must be with the module too, and its exit must not become a failure.
import fc from 'fast-check';
import { freePort } from '../../scripts/free-port.js';
import { sqsServer } from '../ecosystem/sqs-server';
import { fixture, IN_ECOSYSTEM } from '../support/apps';
import { AS_PID_1, signalPid1 } from '../support/pid-1';
import { stores } from '../support/stores';
import { ECOSYSTEM_TRAITS } from './ecosystem-traits';
import { EXCEPTIONS, SURROUNDINGS, TRAITS } from './traits';

const ALL_TRAITS = { ...TRAITS, ...ECOSYSTEM_TRAITS };
const SEEDS = (process.env.TWIN_SEEDS ?? '1-6').split(',').flatMap((range) => {
  const [first, last = first] = range.split('-').map(Number);
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
});
/** Stock Nest has no timeout, and after `app.close()` nothing ends either process. */
const WINDOW_MS = 3_000;

interface Plan {
  traits: string[];
  workMs: number;
}

function planOf(seed: number): Plan {
  const some = (traits: object, minLength: number, maxLength: number) =>
    fc.subarray(Object.keys(traits), { minLength, maxLength });
  const plan = fc.record({
    traits: IN_ECOSYSTEM
      ? fc.tuple(some(ECOSYSTEM_TRAITS, 2, 4), some(TRAITS, 1, 4)).map((both) => both.flat())
      : some(TRAITS, 3, 8),
    surroundings: fc.tuple(fc.nat(1), fc.nat(2), fc.nat(5)),
    workMs: fc.integer({ min: 100, max: 400 }),
  });
  const [{ traits, surroundings, workMs }] = fc.sample(fc.noBias(plan), { seed, numRuns: 1 });
  return {
    traits: [...traits, ...SURROUNDINGS.filter((_name, index) => surroundings[index] === 0)],
    workMs,
  };
}

async function run({ traits, workMs }: Plan, stock: boolean) {
  const [isFastify, isPid1, isClose] = SURROUNDINGS.map((name) => traits.includes(name));
  const scratch = await stores();
  const ports = {
    tcpPort: await freePort(),
    adminPort: await freePort(),
    webhookPort: await freePort(),
  };
  const sqs = await sqsServer();
  const adapter = isFastify ? 'fastify' : 'express';
  const config = { traits, workMs, stock, adapter, endpoint: sqs.url, ...ports };
  const app = await fixture(IN_ECOSYSTEM ? 'ecosystem/twin' : 'twin', config, {
    env: scratch.env,
    wrapper: isPid1 ? AS_PID_1 : [],
  });
  let onStop: () => void;
  const stopping = new Promise<void>((resolve) => (onStop = resolve));
  const observers = [];
  for (const name of traits.filter((one) => one in ALL_TRAITS))
    observers.push([name, await ALL_TRAITS[name]({ app, scratch, sqs, ports, stopping })]);

  const signal = isClose ? 'SIGWINCH' : 'SIGTERM';
  if (isPid1) signalPid1(app, signal);
  else app.signal(signal);
  app.open('stopping');
  onStop();
  if (isClose && !stock) await app.saw('closed');
  const mayHang = stock || isClose;
  const exit = await app.waitForExit(mayHang ? { windowMs: WINDOW_MS } : {}).catch(() => undefined);

  const delivered = [];
  for (const [name, observe] of observers.filter(([one]) => !EXCEPTIONS[one]?.(traits)))
    delivered.push(...(await observe()).map((what) => `${name}: ${what}`));
  const hasFailed = exit ? Boolean(exit.code) : !mayHang;
  return { delivered, hasFailed, output: app.output };
}

/** The ways in which the app did worse with the module. */
async function compare(plan: Plan) {
  const [stock, ours] = await Promise.all([run(plan, true), run(plan, false)]);
  const lost = stock.delivered
    .filter((what) => !ours.delivered.includes(what))
    .map((what) => `lost ${what}`);
  return {
    worse: [...lost, ...(ours.hasFailed && !stock.hasFailed ? ['a failing exit'] : [])],
    output: ours.output,
  };
}

async function shrink(plan: Plan) {
  let { traits } = plan;
  for (const name of plan.traits) {
    const fewer = traits.filter((one) => one !== name);
    if ((await compare({ ...plan, traits: fewer })).worse.length > 0) traits = fewer;
  }
  return traits;
}

it.each(SEEDS)(
  'seed %d is no worse than on stock Nest',
  async (seed) => {
    const plan = planOf(seed);
    const { worse, output } = await compare(plan);
    const fewest = worse.length > 0 ? await shrink(plan) : [];
    expect(
      worse.length > 0 &&
        `TWIN_SEEDS=${seed}: ${worse.join('; ')}. Fewest traits: ${fewest.join(', ')}.\n${output}`,
    ).toBe(false);
  },
  300_000,
);
