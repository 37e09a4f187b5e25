import { FakeClock } from '../../../../test/support/fake-clock';
import { WorkRegistry } from './work-registry';
import { MethodHistory } from './method-history';
import { namesOf } from './work';

function setUp() {
  const clock = new FakeClock();
  const registry = new WorkRegistry(clock, { ending: 'deploy', awaitsCallsAsWork: false });
  const calls = registry.addGroup('provider call');
  const provider = {};
  /** A method of the one provider, whose calls take that long. */
  function method(name: string, ms: number) {
    const unit = { name, history: new MethodHistory(provider) };
    return () => calls.trackNewPromise(unit, clock.sleep(ms));
  }
  function timesOfCalls() {
    registry.assess();
    const running = registry.running();
    return Object.fromEntries(
      running.map((entry) => [entry.unit.name, registry.allowanceOf(entry).afterHooks]),
    );
  }
  return { clock, registry, calls, method, timesOfCalls };
}

it.each<[string, [string, number, number?][], number, object]>([
  ['a long poll may be endless', [['receive', 20_000]], 30_000, { receive: 'lingerMs' }],
  [
    'so may a pause',
    [
      ['tick', 10],
      ['pause', 60_000],
    ],
    2_000,
    { pause: 'lingerMs' },
  ],
  [
    'what comes between two polls is work',
    [
      ['receive', 5_000],
      ['handle', 1_000],
    ],
    5_500,
    { handle: 'all' },
  ],
  [
    'so is the method that the boot ended in',
    [
      ['handle', 1_000],
      ['receive', 5_000],
    ],
    6_500,
    { handle: 'all' },
  ],
  [
    'so is a batch that takes most of the time',
    [
      ['poll', 300],
      ['handle', 2_000, 10],
    ],
    4_000,
    { handle: 'all' },
  ],
])('in a loop from the boot, %s', async (_what, steps, afterMs, expected) => {
  const { clock, registry, method, timesOfCalls } = setUp();
  void method('run', Infinity)();
  const batches = steps.map(([name, ms, size = 1]) => Array(size).fill(method(name, ms)));
  void (async () => {
    for (;;) for (const batch of batches) await Promise.all(batch.map((call) => call()));
  })();
  registry.endBoot();
  await clock.run(clock.sleep(afterMs));
  expect(timesOfCalls()).toEqual(expected);
});

describe('a call that begins during the hooks', () => {
  function inHooks() {
    const tools = setUp();
    tools.registry.endBoot();
    const mail = tools.calls.begin({ name: 'mail' });
    tools.registry.beginShutdown(25_000);
    return { ...tools, mail, begin: () => tools.registry.enter('hooks') };
  }

  it('is not awaited if it is alone, or beside what a hook has called', () => {
    const { registry, mail, begin, method, timesOfCalls } = inHooks();
    mail.end();
    begin();
    registry.callHook(method('flush', 1_000));
    void method('reconnect', 1_000)();
    expect(timesOfCalls()).toEqual({ flush: 'all', reconnect: 'nothing' });
  });

  it.each([false, true])('is work beside other work (which has just ended: %s)', (hasEnded) => {
    const { mail, begin, method, timesOfCalls } = inHooks();
    begin();
    if (hasEnded) mail.end();
    void method('record', 1_000)();
    expect(timesOfCalls()).toMatchObject({ record: 'all' });
  });

  it('is not what a hook has broken, unlike one that began before', () => {
    const { registry, calls, mail, begin } = inHooks();
    begin();
    calls.begin({ name: 'later' }).end(true);
    mail.end(true);
    expect([registry.brokenCalls, namesOf(registry.running())]).toEqual([['mail'], []]);
  });
});
