import { bootOnFakeClock } from '../../../../test/support/fake-app';
import { FakeClock } from '../../../../test/support/fake-clock';

class Pool {
  constructor(readonly id: string) {}

  drainPool() {}
}

/** Boots an app with this provider, and resolves to the labels of the pools that are found, by id. */
async function search(provider: object, needs: string[] = []) {
  const found: Record<string, string> = {};
  const setup = (context) =>
    context.each({ has: ['drainPool'], needs }, (pool: Pool, label: string) => {
      found[pool.id] = pool.id in found ? 'found twice' : label;
    });
  const app = await bootOnFakeClock(new FakeClock(), [{ provide: 'Store', useValue: provider }], {
    integrations: [{ name: 'pools', setup }],
  });
  await app.close();
  return { found, warnings: app.warnings };
}

it('finds a provider itself', async () => {
  expect((await search(new Pool('own'))).found).toEqual({ own: 'Store' });
});

it('finds what is in a field, or in a collection there, once', async () => {
  const shared = new Pool('shared');
  const { found } = await search({
    one: shared,
    again: [shared],
    tenants: new Map([['a', { pool: new Pool('tenant') }]]),
    set: new Set([new Pool('in a set')]),
  });
  expect(found).toEqual({ shared: 'Store.one', tenant: 'Store.tenants', 'in a set': 'Store.set' });
});

it('finds what an init hook makes', async () => {
  const provider = {
    pool: undefined,
    async onModuleInit() {
      await Promise.resolve();
      this.pool = new Pool('late');
    },
  };
  expect((await search(provider)).found).toEqual({ late: 'Store.pool' });
});

it('calls no getter', async () => {
  const get = jest.fn(() => new Pool('hidden'));
  const { found } = await search(Object.defineProperty({}, 'pool', { get, enumerable: true }));
  expect([found, get.mock.calls]).toEqual([{}, []]);
});

it('leaves an object that lacks a private member alone, and warns of it', async () => {
  const { found, warnings } = await search({ pool: new Pool('new') }, ['_idle']);
  expect([found, warnings]).toEqual([{}, [expect.stringContaining('Store.pool._idle is missing')]]);
});

it('names the integration in that warning', async () => {
  expect((await search({ pool: new Pool('new') }, ['_idle'])).warnings[0]).toMatch(/^pools: /);
});

describe('a helper object', () => {
  class Strategy {
    constructor(readonly inside: unknown) {}
  }

  it('is searched, as a strategy inside a config is', async () => {
    const strategy = new Strategy(new Map([['mail', new Pool('deep')]]));
    const { found } = await search({ config: { jobs: { strategy } } });
    expect(found).toEqual({ deep: 'Store.config.inside' });
  });

  it('is searched again at the shutdown', async () => {
    const strategy = new Strategy([]);
    const provider = {
      strategy,
      onApplicationBootstrap: () =>
        void setImmediate(() =>
          setImmediate(() => (strategy.inside as Pool[]).push(new Pool('late'))),
        ),
    };
    expect((await search(provider)).found).toEqual({ late: 'Store.strategy.inside' });
  });

  it('has no getter called', async () => {
    const get = jest.fn(() => new Pool('hidden'));
    const strategy = Object.defineProperty(new Strategy(undefined), 'pool', {
      get,
      enumerable: true,
    });
    expect([(await search({ strategy })).found, get.mock.calls]).toEqual([{}, []]);
  });

  it("gives up nothing that is inside another library's object", async () => {
    const driver = new Strategy(new Pool('inner'));
    const outer = Object.assign(new Pool('outer'), { driver });
    expect((await search({ outer, options: { driver } })).found).toEqual({ outer: 'Store.outer' });
  });

  it("shares its field's count", async () => {
    const cache = Array.from(
      { length: 4_000 },
      (_, index) => new Strategy(new Pool(`pool ${index}`)),
    );
    expect(Object.keys((await search({ cache })).found)).toHaveLength(1_000);
  });
});
