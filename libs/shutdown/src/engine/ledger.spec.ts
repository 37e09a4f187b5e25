import { FakeClock } from '../../../../test/support/fake-clock';
import { Ledger } from './ledger';
import { MethodHistory } from './method-history';
import { namesOf } from './work';

function setUp() {
  const clock = new FakeClock();
  const ledger = new Ledger(clock, { ending: 'deploy', awaitsCallsAsWork: false });
  const calls = ledger.addGroup('provider call');
  const provider = {};
  /** A method of the one provider, whose calls take that long. */
  function method(name: string, ms: number) {
    const unit = { name, history: new MethodHistory(provider) };
    return () => calls.follow(unit, clock.sleep(ms));
  }
  function timesOfCalls() {
    ledger.assess();
    const running = ledger.running();
    return Object.fromEntries(
      running.map((hold) => [hold.unit.name, ledger.allowanceOf(hold).afterHooks]),
    );
  }
  return { clock, ledger, calls, method, timesOfCalls };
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
  const { clock, ledger, method, timesOfCalls } = setUp();
  void method('run', Infinity)();
  const batches = steps.map(([name, ms, size = 1]) => Array(size).fill(method(name, ms)));
  void (async () => {
    for (;;) for (const batch of batches) await Promise.all(batch.map((call) => call()));
  })();
  ledger.endBoot();
  await clock.run(clock.sleep(afterMs));
  expect(timesOfCalls()).toEqual(expected);
});

describe('a call that begins during the hooks', () => {
  function inHooks() {
    const tools = setUp();
    tools.ledger.endBoot();
    const mail = tools.calls.hold({ name: 'mail' });
    tools.ledger.beginShutdown(25_000);
    return { ...tools, mail, begin: () => tools.ledger.enter('hooks') };
  }

  it('is not awaited if it is alone, or beside what a hook has called', () => {
    const { ledger, mail, begin, method, timesOfCalls } = inHooks();
    mail.release();
    begin();
    ledger.callHook(method('flush', 1_000));
    void method('reconnect', 1_000)();
    expect(timesOfCalls()).toEqual({ flush: 'all', reconnect: 'nothing' });
  });

  it.each([false, true])('is work beside other work (which has just ended: %s)', (hasEnded) => {
    const { mail, begin, method, timesOfCalls } = inHooks();
    begin();
    if (hasEnded) mail.release();
    void method('record', 1_000)();
    expect(timesOfCalls()).toMatchObject({ record: 'all' });
  });

  it('is not what a hook has broken, unlike one that began before', () => {
    const { ledger, calls, mail, begin } = inHooks();
    begin();
    calls.hold({ name: 'later' }).release(true);
    mail.release(true);
    expect([ledger.brokenCalls, namesOf(ledger.running())]).toEqual([['mail'], []]);
  });
});
