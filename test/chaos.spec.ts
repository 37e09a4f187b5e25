import { runChaos } from '../bench/chaos/index.js';
import { FAULTS, planOf } from '../bench/chaos/plan.js';

it('restarts under every kind of fault break no rule, and a SIGKILL is caught', async () => {
  const underLoad = Array.from({ length: 200 }, (_, seed) => planOf(seed + 1)).filter(
    ({ signalFrom, blockMs }) => signalFrom === 'ready' && blockMs < 2_500,
  );
  const seeds = FAULTS.map((fault) => underLoad.find(({ faults }) => faults.includes(fault)).seed);
  const { failures, controlLosses } = await runChaos([...new Set(seeds)], 2);
  expect(failures).toEqual([]);
  expect(controlLosses).toBeGreaterThan(0);
}, 180_000);
