import fc from 'fast-check';
import { FakeClock } from '../../../../test/support/fake-clock';
import { giveUpAfter, hookBudget, reserves, sum, type Timing } from './budget';
import { comparePlaces, type Drain } from './drain';
import { Phase, PHASE_NAMES, phaseOf } from '../../../kit/src/contract/phase';
import { Results } from './results';
import { Runner } from './runner';

const APP = 1;
const BUILT_IN = 0;
const newRunner = (clock: FakeClock, results = new Results(() => undefined)) =>
  new Runner(clock, results);

interface Spec extends Partial<Drain> {
  priority: number;
  takesMs: number;
  throws?: boolean;
}

async function simulate(specs: Spec[], given: Partial<Timing>, prepare?: (runner: Runner) => void) {
  const timing = { graceMs: 25_000, delayMs: 0, phaseTimeouts: {}, ...given };
  const clock = new FakeClock();
  const results = new Results(() => undefined);
  const runner = newRunner(clock, results);
  const started = [];
  specs.forEach(({ takesMs, throws, ...spec }, index) => {
    const drain: Drain = {
      name: String(index),
      turn: APP,
      ...spec,
      async run({ budgetMs }) {
        started.push({ ...drain, at: clock.time, budgetMs, takesMs });
        await new Promise<void>((resolve) => clock.after(takesMs, resolve));
        if (throws) throw new Error('broke');
      },
    };
    runner.add(drain);
  });
  prepare?.(runner);
  clock.time = timing.delayMs;
  const endedAt = await clock.run(runner.run(timing, 0));
  return {
    started,
    endedAt,
    phases: results.byPhase,
    drains: results.byPhase.flatMap((phase) => phase.drains),
  };
}

const spec = fc.record({
  priority: fc.oneof(fc.constantFrom(...Object.values(Phase)), fc.integer({ min: 0, max: 900 })),
  takesMs: fc.oneof(fc.nat(50), fc.nat(200_000), fc.constant(Infinity)),
  throws: fc.boolean(),
  timeoutMs: fc.option(fc.integer({ min: 1, max: 60_000 }), { nil: undefined }),
});
const specs = fc.array(spec, { minLength: 1, maxLength: 12 });
const timing = fc
  .record({
    freeMs: fc.integer({ min: 1, max: 200_000 }),
    delayMs: fc.nat(20_000),
    phaseTimeouts: fc.dictionary(
      fc.constantFrom(...PHASE_NAMES),
      fc.integer({ min: 1, max: 30_000 }),
      { maxKeys: 3 },
    ),
  })
  .map(({ freeMs, ...rest }) => ({
    ...rest,
    graceMs: freeMs + rest.delayMs + sum(Object.values(rest.phaseTimeouts)),
  }));
const SEEDED = { seed: 20_261_225, numRuns: 200 };
const ROUNDING = 1e-6;

const forAllPlans = (
  check: (result: Awaited<ReturnType<typeof simulate>>, timing: Timing, specs: Spec[]) => void,
) =>
  fc.assert(
    fc.asyncProperty(specs, timing, async (someSpecs, someTiming) =>
      check(await simulate(someSpecs, someTiming), someTiming, someSpecs),
    ),
    SEEDED,
  );

describe('for any drains and budgets', () => {
  it('ends within graceMs', () =>
    forAllPlans(({ endedAt }, { graceMs }) =>
      expect(endedAt).toBeLessThanOrEqual(graceMs + ROUNDING),
    ));

  it('starts every drain once, with some time, in order, and equal priorities together', () =>
    forAllPlans(({ started, drains }, _timing, given) => {
      expect([started.length, drains.length]).toEqual([given.length, given.length]);
      started.forEach((drain, index) => {
        const before = started[index - 1] ?? drain;
        expect(drain.budgetMs).toBeGreaterThan(0);
        expect(comparePlaces(before, drain)).toBeLessThanOrEqual(0);
        if (before.priority === drain.priority) expect(drain.at).toBe(before.at);
      });
    }));

  it('times a drain out only if it needs more than its budget', () =>
    forAllPlans(({ started, drains }) => {
      for (const { name, takesMs, budgetMs, timeoutMs = Infinity } of started) {
        expect(budgetMs).toBeLessThanOrEqual(timeoutMs);
        if (Math.abs(takesMs - budgetMs) < ROUNDING) continue;
        expect(drains.find((one) => one.name === name).status === 'timed-out').toBe(
          takesMs > budgetMs,
        );
      }
    }));

  it('gives a phase with a timeoutMs that much and no more, whatever came before', () =>
    forAllPlans(({ phases }, { phaseTimeouts }) => {
      for (const { name, budgetMs, durationMs } of phases.filter(
        ({ name }) => name in phaseTimeouts,
      )) {
        expect(budgetMs).toBe(phaseTimeouts[name]);
        expect(durationMs).toBeLessThanOrEqual(budgetMs);
      }
    }));

  it('keeps default reserves within a quarter of graceMs', () =>
    forAllPlans(({ started }, someTiming) => {
      const defaults = [
        ...reserves(
          started.map((one) => ({ ...one, needsMs: 5_000 })),
          someTiming,
        ),
      ].filter(([{ priority }]) => !(phaseOf(priority) in someTiming.phaseTimeouts));
      expect(sum(defaults.map(([, ms]) => ms))).toBeLessThanOrEqual(
        someTiming.graceMs / 4 + ROUNDING,
      );
    }));

  it('cuts nothing without a cap when graceMs is Infinity', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.record({ priority: fc.nat(900), takesMs: fc.nat() }), { minLength: 1 }),
        async (given) => {
          const { drains, phases } = await simulate(given, { graceMs: Infinity });
          expect(drains.map(({ status }) => status)).toEqual(given.map(() => 'done'));
          expect(phases[0].budgetMs).toBeNull();
        },
      ),
      SEEDED,
    ));
});

describe('the runner', () => {
  const builtIn = (takesMs: Record<string, number>) =>
    Object.entries(Phase).map(([name, priority]) => ({
      name,
      priority,
      turn: name === 'Cluster' ? APP : BUILT_IN,
      takesMs: takesMs[name] ?? 0,
      isWait: ['Http', 'Jobs', 'Sockets'].includes(name),
    }));

  it('reserves for a later step what it needs, and nothing for one with nothing to do', async () => {
    const budgetBefore = async (needsMs: number) =>
      (
        await simulate(
          [
            { priority: 300, takesMs: 0 },
            { priority: 700, takesMs: 0, needsMs: () => needsMs },
          ],
          {},
        )
      ).started[0].budgetMs;
    expect([await budgetBefore(0), await budgetBefore(1_000)]).toEqual([25_000, 24_000]);
  });

  it('gives a close its whole cap after a stuck job, at the default grace', async () => {
    const { started } = await simulate(
      [
        { priority: 300, takesMs: Infinity, isWait: true },
        { priority: 500, takesMs: 0 },
        { priority: 501, takesMs: 0, timeoutMs: 5_000 },
        { priority: 900, takesMs: 0 },
      ],
      {},
    );
    expect(started[2].budgetMs).toBe(5_000);
  });

  it('gives a job 86 s of 115 s, and rolls unused time forward', async () => {
    const { started } = await simulate(builtIn({ Jobs: 1_000 }), { graceMs: 115_000 });
    expect(
      Math.floor(started.find(({ name }) => name === 'Jobs').budgetMs / 1_000),
    ).toBeGreaterThanOrEqual(86);
    expect(started.at(-1).budgetMs).toBe(114_000);
  });

  it('runs a drain that is added too late with the next step, or else at the end', async () => {
    const late = (runner: Runner, priority: number) =>
      runner.add({
        name: 'adds',
        priority,
        turn: APP,
        run: () => runner.add({ name: `late ${priority}`, priority: 0, turn: APP, run: () => 0 }),
      });
    const { phases } = await simulate([{ priority: 700, takesMs: 5 }], {}, (runner) => [
      late(runner, 300),
      late(runner, 900),
    ]);
    expect(phases.map(({ name, drains }) => [name, drains.map((drain) => drain.name)])).toEqual([
      ['jobs', ['adds']],
      ['connections', ['late 300', '0']],
      ['database', ['adds', 'late 900']],
    ]);
  });

  it.each([
    [0, 'intake'],
    [99, 'intake'],
    [310, 'jobs'],
    [899, 'telemetry'],
    [900, 'database'],
  ])('reports priority %d under %s', (priority, name) => {
    expect(phaseOf(priority)).toBe(name);
  });

  it('looks at each drain a fixed number of times, however many priorities there are', async () => {
    const readsFor = async (count: number) => {
      let reads = 0;
      const runner = newRunner(new FakeClock());
      for (let index = 0; index < count; index++) {
        runner.add({
          name: 'a',
          turn: APP,
          run: () => 0,
          get priority() {
            return (reads++, index / 10);
          },
        });
      }
      await runner.run({ graceMs: 25_000, delayMs: 0, phaseTimeouts: {} }, 0);
      return reads;
    };
    expect(await readsFor(2_000)).toBeLessThan(11 * (await readsFor(200)));
  });

  it('sets the deadline before any wait for work can run out, whatever was slow', () =>
    fc.assert(
      fc.asyncProperty(specs, fc.integer({ min: 200, max: 200_000 }), async (others, graceMs) => {
        let deadlineMs: number;
        const timing = { graceMs, delayMs: 0, phaseTimeouts: {} };
        const waits = builtIn({ Http: Infinity, Jobs: Infinity, Sockets: Infinity }).slice(1, 4);
        const { started } = await simulate(
          [...waits, ...others],
          timing,
          (runner) => (deadlineMs = runner.deadlineMs(timing)),
        );
        const ends = started
          .filter(({ turn }) => turn === BUILT_IN)
          .map(({ at, budgetMs }) => at + budgetMs);
        expect(ends).toHaveLength(3);
        expect(deadlineMs).toBeLessThan(Math.min(...ends));
        expect(deadlineMs).toBeGreaterThan(graceMs * 0.67);
      }),
      SEEDED,
    ));

  it('warns work a second, or a tenth of its budget, before the end', () => {
    expect([86_000, 2_000, Infinity].map(giveUpAfter)).toEqual([85_000, 1_800, Infinity]);
  });

  it('gives one hook 22 s of the default grace, and the steps after it the rest', async () => {
    const { started, endedAt } = await simulate(builtIn({ Services: Infinity }), {});
    const [hooks, ...later] = started.slice(started.findIndex(({ name }) => name === 'Services'));
    expect(hookBudget(hooks.budgetMs)).toBeGreaterThanOrEqual(22_000);
    expect(later.map(({ name, budgetMs }) => [name, budgetMs > 300])).toEqual(
      ['Cluster', 'Connections', 'Telemetry', 'Database'].map((name) => [name, true]),
    );
    expect(endedAt).toBeLessThan(25_000);
  });

  it('makes each hook leave time for the next', () => {
    expect([100_000, 23_000, 2_000, -1, Infinity].map(hookBudget)).toEqual([
      97_000,
      22_250,
      1_500,
      0,
      Infinity,
    ]);
  });
});
