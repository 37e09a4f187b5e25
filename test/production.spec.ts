// The production app on default options, with steady traffic across the signal, and no fault.
import { runChaos } from '../bench/chaos/index.js';
import { planOf, type Plan } from '../bench/chaos/plan.js';

const DEPLOYS = [
  { agent: 'Sentry', adapter: 'express', asPid1: false },
  { agent: 'Sentry', adapter: 'fastify', asPid1: true },
  { agent: 'OpenTelemetry', adapter: 'express', asPid1: true },
  { agent: 'OpenTelemetry', adapter: 'fastify', asPid1: false },
];

it('a deploy under an agent loses nothing and exits 0, as PID 1 or not', async () => {
  const usual = { signalFrom: 'ready', signalShare: 100, delayMs: 0, faults: [], extras: [] };
  const plans = DEPLOYS.map((one, index) => ({ ...planOf(index + 1), ...usual, ...one }) as Plan);
  const { exits, failures } = await runChaos(plans, 2);
  expect(failures).toEqual([]);
  expect(exits).toEqual({ 'code 0, no fault': DEPLOYS.length });
}, 180_000);
