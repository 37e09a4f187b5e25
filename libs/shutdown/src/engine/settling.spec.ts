import { FakeClock } from '../../../../test/support/fake-clock';
import { Ledger } from './ledger';
import { Settling } from './settling';
import { createWait } from '../../../kit/src/wait';
import { namesOf, type WorkGroup } from './work';

const LINGER_MS = 500;

function setUp(stallMs = 0) {
  const clock = new FakeClock();
  const ledger = new Ledger(clock, { ending: 'deploy', awaitsCallsAsWork: false });
  ledger.endBoot();
  const collect = jest.fn();
  const settling = Object.assign(new Settling(ledger, clock, { collect, stallMs: () => stallMs }), {
    lingerMs: LINGER_MS,
  });
  /** Runs the pieces one after another, each for that long. */
  async function chain(group: WorkGroup, names: string[], ms: number) {
    for (const name of names) {
      const hold = Object.assign(group.hold({ name }), { subject: clock });
      await clock.sleep(ms);
      hold.release();
    }
  }
  const settle = () => clock.run(settling.settle(ledger.groups));
  return {
    clock,
    ledger,
    settling,
    collect,
    chain,
    settle,
    running: () => namesOf(ledger.running()),
  };
}

const times = (count: number, name: string) => Array<string>(count).fill(name);

describe('work', () => {
  it('gets all the time, however long its chain is', async () => {
    const { ledger, chain, settle } = setUp();
    void chain(ledger.addGroup(), times(40, 'mail'), 50);
    expect(await settle()).toBe(2_000);
  });

  it('includes a chain of listeners with different names', async () => {
    const { ledger, chain, settle } = setUp();
    void chain(ledger.addGroup('event listener'), ['a', 'b', 'c'], 2 * LINGER_MS);
    expect(await settle()).toBe(6 * LINGER_MS);
  });

  it('includes the last of the listeners that a job kept calling', async () => {
    const { ledger, chain, settle } = setUp();
    void chain(ledger.addGroup(), ['job'], 2_500);
    void chain(ledger.addGroup('event listener'), times(3, 'progress'), 1_200);
    expect(await settle()).toBe(3_600);
  });

  it('is awaited only once from a source that cannot be stopped', async () => {
    const { ledger, chain, settle } = setUp();
    void chain(Object.assign(ledger.addGroup(), { isOpen: true }), times(1_000, 'message'), 50);
    expect(await settle()).toBe(50);
  });

  it('is awaited beside such a source in the last wait', async () => {
    const { clock, ledger, settling, chain } = setUp();
    void chain(Object.assign(ledger.addGroup(), { isOpen: true }), times(1_000, 'message'), 50);
    void chain(ledger.addGroup(), times(10, 'mail'), 40);
    expect(await clock.run(settling.settle(ledger.groups, undefined, true))).toBe(400);
  });

  it('is not awaited again once it is cut', async () => {
    const { ledger, settle } = setUp();
    const group = ledger.addGroup();
    group.hold({ name: 'stuck' });
    group.cut();
    expect(await settle()).toBe(0);
  });

  it('counts as failed only after the deadline', () => {
    const group = setUp().ledger.addGroup();
    const [early, late, done] = ['early', 'late', 'done'].map((name) => group.hold({ name }));
    early.release(true);
    group.giveUp();
    late.release(true);
    done.release();
    expect(namesOf(group.failed)).toEqual(['late']);
  });
});

describe('what may be endless', () => {
  it('is a name that keeps coming back, which gets lingerMs and does not wait twice', async () => {
    const { ledger, chain, settle, running } = setUp();
    void chain(ledger.addGroup('event listener'), times(1_000, 'poll'), 30);
    expect([await settle(), await settle(), running()]).toEqual([
      30 + LINGER_MS,
      30 + LINGER_MS,
      ['poll'],
    ]);
  });

  it('is a handler that began long before the signal', async () => {
    const { clock, ledger, chain, settle } = setUp();
    void chain(ledger.addGroup('request handler'), ['GET /poll'], 60_000);
    await clock.run(clock.sleep(10_000));
    ledger.beginShutdown(5_000);
    expect(await settle()).toBe(10_000 + LINGER_MS);
  });

  it('waits together with all else that may be', async () => {
    const { clock, ledger, settling } = setUp();
    const groups = ['stream', 'fetch'].map((name) => {
      const group = ledger.addGroup('open-ended');
      group.hold({ name });
      return group;
    });
    for (const group of groups) expect(await clock.run(settling.settle([group]))).toBe(LINGER_MS);
  });
});

it('collects once, when a second has passed with nothing to wait for but what may be dead', async () => {
  const { clock, ledger, chain, settle, collect } = setUp();
  collect.mockImplementation(() => clock.time);
  void chain(ledger.addGroup(), ['job'], 2_000);
  void chain(ledger.addGroup('request handler'), ['GET /report'], 5_000);
  expect(await settle()).toBe(5_000);
  expect(collect.mock.results.map(({ value }) => value)).toEqual([2_000]);
});

it.each([
  ['late, where the stall is long', 500, 25_000, [4_010]],
  ['never, where the work ends first', 1_600, 25_000, []],
  ['never, where little of the grace is left to gain', 500, 7_000, []],
])('collects %s', async (_when, stallMs, graceEndsAt, times) => {
  const { clock, ledger, settling, chain, settle, collect } = setUp(stallMs);
  settling.graceEndsAt = graceEndsAt;
  collect.mockImplementation(() => clock.time);
  void chain(ledger.addGroup('request handler'), ['GET /report'], 5_000);
  await settle();
  expect(collect.mock.results.map(({ value }) => value)).toEqual(times);
});

it('looks at each of many holds a few times, however many turns they take to end', async () => {
  const { clock, ledger, settling } = setUp();
  const group = ledger.addGroup();
  const holds = Array.from({ length: 1_000 }, () => group.hold({ name: 'row' }));
  const settled = settling.settle([group]);
  await clock.run(clock.sleep(1_100));
  const look = jest.spyOn(ledger, 'timeOf');
  for (const hold of holds) await Promise.resolve(hold.release()).then(clock.nextTurn);
  await clock.run(settled);
  expect(look.mock.calls.length).toBeLessThan(10 * holds.length);
});

it('a store shares the lingerMs of what was awaited before it', async () => {
  const { clock, ledger, settling, chain } = setUp();
  const [outgoing, store] = [ledger.addGroup('outgoing'), ledger.addGroup('store use')];
  outgoing.hold({ name: 'GET example.test' });
  void chain(store, times(1_000, 'a query'), 100);
  ledger.enter('after the hooks');
  await clock.run(settling.settle([outgoing]));
  expect(await clock.run(settling.settle([store]))).toBeLessThan(LINGER_MS + 200);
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
