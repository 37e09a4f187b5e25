// Whole shutdowns, on a fake clock.
import { bootOnFakeClock } from '../../../../test/support/fake-app';
import { FakeClock } from '../../../../test/support/fake-clock';
import type { Context } from '../../../kit/src/contract/integration';

let clock: FakeClock;

beforeEach(() => (clock = new FakeClock()));

const boot = (
  provider: object = {},
  setup: (context: Context) => void = () => undefined,
  options = {},
) =>
  bootOnFakeClock(clock, [{ provide: 'own', useValue: provider }], {
    integrations: [{ name: 'own', setup }],
    graceMs: 4_000,
    ...options,
  });

describe('work that overruns', () => {
  it('is done if a hook ends it, with a warning that says what to change', async () => {
    let end: () => void;
    const { service, warnings, close } = await boot({ onApplicationShutdown: () => end() });
    void service.track('relay', new Promise<void>((resolve) => (end = resolve)));
    expect(await close()).toMatchObject({ tookMs: 3_000, report: { ok: true } });
    expect(warnings).toEqual([
      expect.stringMatching(/Hooks ran under work.*\(relay\).*stopSignal/),
    ]);
  });

  it('gets what the hooks leave, and is one fault if that is not enough', async () => {
    const { service, close } = await boot({ onModuleDestroy() {} });
    void service.track('fits', clock.sleep(3_900));
    void service.track('stuck', clock.sleep(60_000));
    expect(await close()).toMatchObject({
      tookMs: 4_000,
      faults: [{ name: 'tracked promises', priority: 300, pending: { items: ['stuck'] } }],
    });
  });

  it('is not awaited again after a timeout that the user has set', async () => {
    const { service, close } = await boot({}, undefined, {
      phases: { jobs: { timeoutMs: 1_000 } },
    });
    void service.track('stuck', clock.sleep(60_000));
    expect(await close()).toMatchObject({
      tookMs: 1_000,
      faults: [{ pending: { items: ['stuck'] } }],
    });
  });
});

describe("a source's stop", () => {
  it('is awaited before the hooks, with the last message that it brings', async () => {
    const hookAt = [];
    const { close } = await boot({ onModuleDestroy: () => hookAt.push(clock.time) }, (context) => {
      const work = context.source({
        name: 'poller',
        stop: () =>
          clock.sleep(1_500).then(() => void work.run({ name: 'message' }, () => clock.sleep(500))),
      });
    });
    expect([(await close()).report.ok, hookAt]).toEqual([true, [2_000]]);
  });

  it('is a fault if it never ends', async () => {
    const { close } = await boot({}, (context) =>
      context.source({ name: 'poller', stop: () => clock.sleep(60_000) }),
    );
    expect((await close()).faults).toMatchObject([
      { name: 'poller', pending: { items: ['its stop'] } },
    ]);
  });
});

describe('faults outside any drain', () => {
  const failing = (count: number, messageOf: (index: number) => string) => (context: Context) =>
    context.source({
      name: 'bug',
      stop() {
        for (let index = 0; index < count; index++)
          context.fault('presence', new Error(messageOf(index)));
      },
    });

  it('are counted when they are equal', async () => {
    const { close } = await boot(
      {},
      failing(1_000, () => 'closed'),
    );
    expect((await close()).faults).toMatchObject([{ error: { message: 'closed (1000 times)' } }]);
  });

  it('leave the report small when they differ', async () => {
    const { faults } = await (
      await boot(
        {},
        failing(1_000, (index) => `client ${index}`),
      )
    ).close();
    expect([faults.length, faults.at(-1).error.message]).toEqual([21, 'The log has 980 more']);
  });
});

it('a sink hears of a fault whose name starts with its own, and may reject', async () => {
  const heard = [];
  const onFault = async (name: string) => {
    heard.push(name);
    throw new Error('The tracker is down');
  };
  const { service, close } = await boot({}, (context) =>
    context.sink({ name: 'Mail', onFault, flush() {} }),
  );
  service.register({ name: 'Mailer', priority: 0 }, () => Promise.reject(new Error('bounced')));
  await close();
  expect(heard).toEqual(['Mailer']);
});

it('a search that throws at the signal is a fault, and the hooks still run', async () => {
  const provider = { onModuleDestroy: jest.fn(), cache: [] };
  const { close } = await boot(provider);
  provider.cache[Symbol.iterator] = () => {
    throw new Error('not now');
  };
  expect((await close()).faults).toMatchObject([{ name: 'search' }]);
  expect(provider.onModuleDestroy).toHaveBeenCalledTimes(1);
});

it('the keys of a large dictionary are listed only at the boot', async () => {
  const table = Object.fromEntries(
    Array.from({ length: 6_000 }, (_, index) => [`sku${index}`, index]),
  );
  const { close } = await boot({ table });
  const keys = jest.spyOn(Object, 'keys');
  await close();
  expect(keys.mock.calls.filter(([object]) => object === table)).toEqual([]);
});
