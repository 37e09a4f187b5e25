import { FakeClock } from '../../../../test/support/fake-clock';
import { WorkRegistry } from './work-registry';
import { WorkWaiter } from './work-waiter';
import { createWait } from '../../../kit/src/wait';
import { namesOf, type WorkGroup } from './work';

const LINGER_MS = 500;

function setUp(stallMs = 0) {
  const clock = new FakeClock();
  const registry = new WorkRegistry(clock, { ending: 'deploy', awaitsCallsAsWork: false });
  registry.endBoot();
  const collect = jest.fn();
  const waiter = Object.assign(
    new WorkWaiter(registry, clock, { collect, stallMs: () => stallMs }),
    {
      lingerMs: LINGER_MS,
    },
  );
  /** Runs the pieces one after another, each for that long. */
  async function chain(group: WorkGroup, names: string[], ms: number) {
    for (const name of names) {
      const entry = Object.assign(group.begin({ name }), { subject: clock });
      await clock.sleep(ms);
      entry.end();
    }
  }
  const settle = () => clock.run(waiter.waitFor(registry.groups));
  return {
    clock,
    registry,
    waiter,
    collect,
    chain,
    settle,
    running: () => namesOf(registry.running()),
  };
}

const times = (count: number, name: string) => Array<string>(count).fill(name);

describe('work', () => {
  it('gets all the time, however long its chain is', async () => {
    const { registry, chain, settle } = setUp();
    void chain(registry.addGroup(), times(40, 'mail'), 50);
    expect(await settle()).toBe(2_000);
  });

  it('includes a chain of listeners with different names', async () => {
    const { registry, chain, settle } = setUp();
    void chain(registry.addGroup('event listener'), ['a', 'b', 'c'], 2 * LINGER_MS);
    expect(await settle()).toBe(6 * LINGER_MS);
  });

  it('includes the last of the listeners that a job kept calling', async () => {
    const { registry, chain, settle } = setUp();
    void chain(registry.addGroup(), ['job'], 2_500);
    void chain(registry.addGroup('event listener'), times(3, 'progress'), 1_200);
    expect(await settle()).toBe(3_600);
  });

  it('is awaited only once from a source that cannot be stopped', async () => {
    const { registry, chain, settle } = setUp();
    void chain(
      Object.assign(registry.addGroup(), { acceptsNewWork: true }),
      times(1_000, 'message'),
      50,
    );
    expect(await settle()).toBe(50);
  });

  it('is awaited beside such a source in the last wait', async () => {
    const { clock, registry, waiter, chain } = setUp();
    void chain(
      Object.assign(registry.addGroup(), { acceptsNewWork: true }),
      times(1_000, 'message'),
      50,
    );
    void chain(registry.addGroup(), times(10, 'mail'), 40);
    expect(await clock.run(waiter.waitFor(registry.groups, undefined, true))).toBe(400);
  });

  it('is not awaited again once it is cut', async () => {
    const { registry, settle } = setUp();
    const group = registry.addGroup();
    group.begin({ name: 'stuck' });
    group.cut();
    expect(await settle()).toBe(0);
  });

  it('counts as failed only after the deadline', () => {
    const group = setUp().registry.addGroup();
    const [early, late, done] = ['early', 'late', 'done'].map((name) => group.begin({ name }));
    early.end(true);
    group.giveUp();
    late.end(true);
    done.end();
    expect(namesOf(group.failed)).toEqual(['late']);
  });
});

describe('what may be endless', () => {
  it('is a name that keeps coming back, which gets lingerMs and does not wait twice', async () => {
    const { registry, chain, settle, running } = setUp();
    void chain(registry.addGroup('event listener'), times(1_000, 'poll'), 30);
    expect([await settle(), await settle(), running()]).toEqual([
      30 + LINGER_MS,
      30 + LINGER_MS,
      ['poll'],
    ]);
  });

  it('is a handler that began long before the signal', async () => {
    const { clock, registry, chain, settle } = setUp();
    void chain(registry.addGroup('request handler'), ['GET /poll'], 60_000);
    await clock.run(clock.sleep(10_000));
    registry.beginShutdown(5_000);
    expect(await settle()).toBe(10_000 + LINGER_MS);
  });

  it('waits together with all else that may be', async () => {
    const { clock, registry, waiter } = setUp();
    const groups = ['stream', 'fetch'].map((name) => {
      const group = registry.addGroup('open-ended');
      group.begin({ name });
      return group;
    });
    for (const group of groups) expect(await clock.run(waiter.waitFor([group]))).toBe(LINGER_MS);
  });
});

it('collects once, when a second has passed with nothing to wait for but what may be dead', async () => {
  const { clock, registry, chain, settle, collect } = setUp();
  collect.mockImplementation(() => clock.time);
  void chain(registry.addGroup(), ['job'], 2_000);
  void chain(registry.addGroup('request handler'), ['GET /report'], 5_000);
  expect(await settle()).toBe(5_000);
  expect(collect.mock.results.map(({ value }) => value)).toEqual([2_000]);
});

it.each([
  ['late, where the stall is long', 500, 25_000, [4_010]],
  ['never, where the work ends first', 1_600, 25_000, []],
  ['never, where little of the grace is left to gain', 500, 7_000, []],
])('collects %s', async (_when, stallMs, graceEndsAt, times) => {
  const { clock, registry, waiter, chain, settle, collect } = setUp(stallMs);
  waiter.graceEndsAt = graceEndsAt;
  collect.mockImplementation(() => clock.time);
  void chain(registry.addGroup('request handler'), ['GET /report'], 5_000);
  await settle();
  expect(collect.mock.results.map(({ value }) => value)).toEqual(times);
});

it('looks at each of many entries a few times, however many turns they take to end', async () => {
  const { clock, registry, waiter } = setUp();
  const group = registry.addGroup();
  const entries = Array.from({ length: 1_000 }, () => group.begin({ name: 'row' }));
  const settled = waiter.waitFor([group]);
  await clock.run(clock.sleep(1_100));
  const look = jest.spyOn(registry, 'timeOf');
  for (const entry of entries) await Promise.resolve(entry.end()).then(clock.nextTurn);
  await clock.run(settled);
  expect(look.mock.calls.length).toBeLessThan(10 * entries.length);
});

it('a store shares the lingerMs of what was awaited before it', async () => {
  const { clock, registry, waiter, chain } = setUp();
  const [outgoing, store] = [registry.addGroup('outgoing'), registry.addGroup('store use')];
  outgoing.begin({ name: 'GET example.test' });
  void chain(store, times(1_000, 'a query'), 100);
  registry.enter('after the hooks');
  await clock.run(waiter.waitFor([outgoing]));
  expect(await clock.run(waiter.waitFor([store]))).toBeLessThan(LINGER_MS + 200);
});

it('a wait that runs out records its name, unless it is silent', async () => {
  const [clock, record] = [new FakeClock(), jest.fn()];
  const wait = createWait(clock, record);
  const waits = Promise.all([
    wait(() => clock.time >= 50, { ms: 100, name: 'in time' }),
    wait(clock.sleep(200), { ms: 100, name: 'late' }),
    wait(() => false, { ms: 100, silent: true }),
  ]);
  await clock.run(waits);
  expect([await waits, record.mock.calls]).toEqual([[true, false, false], [['late', 100]]]);
});
