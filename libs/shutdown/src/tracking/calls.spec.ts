import { FakeClock } from '../../../../test/support/fake-clock';
import { Ledger } from '../engine/ledger';
import { namesOf } from '../engine/work';
import { Calls } from './calls';

/** Starts a loop over these methods during the boot, and returns what is work after that long. */
async function workOfLoop(methods: Record<string, number>, afterMs: number) {
  const clock = new FakeClock();
  const ledger = new Ledger(clock);
  const state = { boot: 'running' };
  const calls = new Calls({ state, clock } as never, ledger.addGroup());
  const steps = Object.entries(methods).map(([name, ms]) => [calls.observe(name), ms] as const);
  void (async () => {
    for (;;) for (const [observe, ms] of steps) await observe(clock.sleep(ms), true, undefined, []);
  })();
  state.boot = 'booted';
  await clock.run(clock.sleep(afterMs));
  return namesOf(ledger.running());
}

it.each([
  ['a long poll is not work', { receive: 20_000 }, 30_000, []],
  ['a pause is not work', { tick: 10, pause: 30_000 }, 1_000, []],
  ['what comes between two polls is work', { receive: 5_000, handle: 1_000 }, 5_500, ['handle']],
  ['so is the method that the boot ended in', { handle: 1_000, receive: 5_000 }, 6_500, ['handle']],
])('in a loop from the boot, %s', async (_what, methods, afterMs, work) => {
  expect(await workOfLoop(methods, afterMs)).toEqual(work);
});
