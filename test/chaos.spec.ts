import { runChaos } from '../bench/chaos/index.js';
import { losses } from '../bench/chaos/judge.js';
import { FAULTS, planOf } from '../bench/chaos/plan.js';

it('restarts under every kind of fault break no rule, and a SIGKILL is caught', async () => {
  const underLoad = Array.from({ length: 200 }, (_, seed) => planOf(seed + 1)).filter(
    ({ signalFrom, blockMs }) => signalFrom === 'ready' && blockMs < 2_500,
  );
  const plans = FAULTS.map((fault) => underLoad.find(({ faults }) => faults.includes(fault)));
  const { failures, controlLosses } = await runChaos([...new Set(plans)], 2);
  expect(failures).toEqual([]);
  expect(controlLosses).toBeGreaterThan(0);
}, 180_000);

it.each([
  ['Mailer.send', []],
  ['GET example.test', ['mail-1 began and was not done']],
])('the judge excuses a lost mail only if unfinished names it: %s', (entry, expected) => {
  const report = { ok: true, unfinished: { items: [entry] } };
  const life = { began: ['mail-1'], failed: [], answered: [], errors: [], report };
  const stored = { rows: [], jobs: [], unpaid: [], long: { state: 'waiting', done: [] } };
  expect(losses({ ...planOf(1), faults: [] }, life as never, stored)).toEqual(expected);
});
