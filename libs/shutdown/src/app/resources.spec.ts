import { bootOnFakeClock } from '../../../../test/support/fake-app';
import { FakeClock } from '../../../../test/support/fake-clock';
import { Phase } from '../index';

let clock: FakeClock;
let events: string[];

beforeEach(() => {
  clock = new FakeClock();
  events = [];
});

const note = (event: string) => void events.push(`${event} at ${clock.time}`);

/** A pool that is in use until `busyUntil`, and that the app's first hook closes. */
async function bootWithPool({ busyUntil = 0, closeMs = 0, hookCloses = true } = {}) {
  const pool = {
    async end() {
      note('close');
      if (closeMs) await clock.sleep(closeMs);
    },
  };
  const hooks = {
    onModuleDestroy: () => hookCloses && pool.end(),
    onApplicationShutdown: () => note('last hook'),
  };
  const setup = (context) =>
    context.resource({
      name: 'pool',
      phase: 'database',
      replaces: [[pool, 'end']],
      busy: () => (clock.time < busyUntil ? ['a query'] : []),
      close: () => pool.end(),
      cut: () => note('cut'),
    });
  const app = await bootOnFakeClock(clock, [{ provide: 'hooks', useValue: hooks }], {
    integrations: [{ name: 'pool', setup }],
  });
  return { ...app, pool };
}

const kinds = () => events.map((event) => event.replace(/ at .*/, ''));

it("defers a hook's close until after the last hook, and makes it once", async () => {
  const { report } = await (await bootWithPool()).close();
  expect([report.ok, events]).toEqual([true, ['last hook at 0', 'close at 0']]);
});

it("lets that hook's call return only once the resource is idle", async () => {
  const { report } = await (await bootWithPool({ busyUntil: 500 })).close();
  expect([report.ok, events]).toEqual([true, ['last hook at 510', 'close at 510']]);
});

it("lets a drain of the app's own close it at that drain's place", async () => {
  const { service, pool, close } = await bootWithPool({ hookCloses: false });
  service.register({ name: 'early', priority: Phase.Jobs }, () => pool.end());
  await close();
  expect(kinds()).toEqual(['close', 'last hook']);
});

it('cuts a resource that stays in use, names its user, and still closes it', async () => {
  const { faults } = await (await bootWithPool({ busyUntil: Infinity })).close();
  expect(kinds()).toEqual(['last hook', 'cut', 'close']);
  expect(faults).toMatchObject([{ name: 'pool', pending: { items: ['a query'] } }]);
});

it('cuts a close that hangs at its cap', async () => {
  const { faults } = await (await bootWithPool({ closeMs: 60_000 })).close();
  expect(events.at(-1)).toBe('cut at 5000');
  expect(faults).toMatchObject([{ name: 'pool', pending: { items: ['its close to end'] } }]);
});
