import { bootOnFakeClock } from '../../../../test/support/fake-app';
import { FakeClock } from '../../../../test/support/fake-clock';
import { DrainPriority, Phase } from '../index';

let clock: FakeClock;
let called: string[];

beforeEach(() => {
  clock = new FakeClock();
  called = [];
});

const hooksOf = (name: string, onModuleDestroy: () => unknown = () => undefined) => ({
  onModuleDestroy() {
    called.push(`${name} destroy`);
    return onModuleDestroy();
  },
  beforeApplicationShutdown: () => called.push(`${name} before`),
  onApplicationShutdown: () => called.push(`${name} last`),
});

const closeWith = async (provider: object) =>
  (await bootOnFakeClock(clock, [{ provide: 'Cache', useValue: provider }])).close();

const ALL = ['cache destroy', 'cache before', 'cache last'];

it('runs each of the three hooks once, as a drain of its own', async () => {
  const { report } = await closeWith(hooksOf('cache'));
  expect(called).toEqual(ALL);
  expect(report.phases.flatMap(({ drains }) => drains.map(({ name }) => name))).toEqual(
    expect.arrayContaining(['Cache.onModuleDestroy', 'Cache.onApplicationShutdown']),
  );
});

it('goes on after a hook that throws', async () => {
  const { faults } = await closeWith(hooksOf('cache', () => Promise.reject(new Error('full'))));
  expect(called).toEqual(ALL);
  expect(faults).toMatchObject([{ name: 'Cache.onModuleDestroy', error: { message: 'full' } }]);
});

it('gives a hook that hangs nearly all of the grace, and then goes on', async () => {
  const { faults, tookMs } = await closeWith(hooksOf('cache', () => clock.sleep(600_000)));
  expect(called).toEqual(ALL);
  expect(faults).toMatchObject([{ name: 'Cache.onModuleDestroy', status: 'timed-out' }]);
  expect(tookMs).toBeGreaterThan(20_000);
  expect(tookMs).toBeLessThan(25_000);
});

it('runs the hooks of a frozen value', async () => {
  await closeWith(Object.freeze(hooksOf('cache')));
  expect(called).toEqual(ALL);
});

it("takes a hook that has a priority out of Nest's chain", async () => {
  @DrainPriority(Phase.Database)
  class Pool {
    onModuleDestroy() {
      called.push('pool destroy');
    }
  }
  await (
    await bootOnFakeClock(clock, [Pool, { provide: 'Cache', useValue: hooksOf('cache') }])
  ).close();
  expect(called).toEqual([...ALL, 'pool destroy']);
});
