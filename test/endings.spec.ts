import { join } from 'node:path';
import {
  ADAPTERS,
  expectClean,
  expectOrder,
  faults,
  fixture,
  said,
  tempFolder,
} from './support/apps';
import { call, sink } from './support/http';
import { AS_PID_1, signalPid1 } from './support/pid-1';
import { closeTerminal, pressCtrlC } from './support/terminal';

const HELD = { adapter: 'express', hold: 'Jobs', options: { lateRequests: '503' } };
const ONCE = ['Deep.destroy', 'Deep.before', 'Deep.shutdown', 'last'];
/** The fixtures call app.close() on this signal. */
const CLOSE = 'SIGWINCH';

describe('signals', () => {
  it.each(['SIGTERM', 'SIGINT', 'SIGHUP'])(
    '%s drains and exits 0, whatever handles are open',
    async (signal) => {
      const exit = await (await fixture('hooks')).stop({ signal });
      expectClean(exit);
      expect(exit.report.reason).toBe(signal);
    },
  );

  it("another enabled signal drains, and then gets Nest's own ending", async () => {
    const exit = await (
      await fixture('hooks', { signals: ['SIGTERM', 'SIGUSR2'] })
    ).stop({ signal: 'SIGUSR2' });
    expect(exit).toMatchObject({ signal: 'SIGUSR2', report: { ok: true, reason: 'SIGUSR2' } });
    expectOrder(exit, ONCE);
  });

  it.each([
    ['SIGTERM', ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGUSR2', CLOSE]],
    [CLOSE, [CLOSE, 'SIGTERM']],
    ['SIGUSR2', ['SIGTERM']],
  ])('%s and then %j make one shutdown that exits 0', async (first, later) => {
    const app = await fixture('hooks', HELD);
    app.signal(first);
    await app.saw('at hold');
    for (const signal of later) app.signal(signal);
    // An answer shows that the app has been round its event loop since.
    await call(app.url);
    app.open('hold');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ONCE);
  });

  it('a later SIGINT changes nothing without a terminal', async () => {
    const app = await fixture('hooks', HELD);
    app.signal('SIGINT');
    await app.waitForOutput('waiting for after Jobs');
    app.signal('SIGINT');
    await call(app.url);
    app.open('hold');
    expectClean(await app.waitForExit());
  });

  it('a second Ctrl+C in a terminal exits 130', async () => {
    const cues = ['@ ready', 'waiting for after Jobs'];
    expect(await pressCtrlC('hooks', { hold: 'Jobs' }, cues)).toMatchObject({
      code: 130,
      unseen: [],
    });
  });

  it.each([
    ['0 after a clean drain', {}, 0],
    ['1 after a fault', { hold: 'Jobs', options: { graceMs: 500 } }, 1],
  ])('an app whose terminal has closed exits %s', async (_, config, code) => {
    expect(await closeTerminal('hooks', config)).toBe(code);
  });

  it('an app whose terminal has closed exits although pino has lines left to write', async () => {
    const code = await closeTerminal('process', { scenario: 'logs', logger: 'pino' });
    // A failed write is a fault, but its error may come after the last step.
    expect([0, 1]).toContain(code);
  });

  it('so does one that such a write crashes before any shutdown', async () => {
    expect(await closeTerminal('process', { scenario: 'logs', logger: 'pino' }, 'SIGURG')).toBe(1);
  });

  it('exits 0 as PID 1', async () => {
    const app = await fixture('process', { options: { lingerMs: 100 } }, { wrapper: AS_PID_1 });
    signalPid1(app);
    expectClean(await app.waitForExit());
  });

  it('as PID 1, ends on a signal that comes while providers are constructed', async () => {
    const app = await fixture(
      'situations',
      { scenario: 'slowProvider' },
      { wrapper: AS_PID_1, ready: 'at connecting' },
    );
    signalPid1(app);
    expect(await app.waitForExit()).toMatchObject({ code: 143 });
  });

  it.each([...ADAPTERS, undefined])(
    'a signal during init (%s) awaits init, then drains',
    async (adapter) => {
      const app = await fixture('hooks', { adapter, slowInit: true }, { ready: 'at init' });
      app.signal();
      await app.saw('stopping');
      app.open('init');
      const exit = await app.waitForExit();
      expectClean(exit);
      expectOrder(exit, ['past init', 'after Intake', ...ONCE]);
      expect(exit.output).not.toMatch(/@ ready \d/);
    },
  );

  it('a signal in the last, synchronous stretch of init is not lost', async () => {
    const app = await fixture('process', { scenario: 'signalInLastHook' }, { ready: 'stopping' });
    expectClean(await app.waitForExit());
  });

  it('an init that never ends is reported, and the rest still runs', async () => {
    const app = await fixture(
      'hooks',
      { slowInit: true, options: { graceMs: 2_000 } },
      { ready: 'at init' },
    );
    const exit = await app.stop();
    expect(faults(exit)).toMatchObject([{ name: 'init', status: 'timed-out' }]);
    expectOrder(exit, ONCE);
  });

  it('warns once without enableShutdownHooks(), and still dies on SIGTERM', async () => {
    const app = await fixture('process', { signals: false });
    await app.waitForOutput('enableShutdownHooks() was not called');
    const exit = await app.stop();
    expect(exit).toMatchObject({ signal: 'SIGTERM', report: undefined });
    expect(exit.output.match(/was not called/g)).toHaveLength(1);
  });

  it('does not ask the REPL for shutdown hooks', async () => {
    const app = await fixture('situations', { scenario: 'repl' }, { ready: 'checked' });
    expect(app.output.match(/was not called/g)).toHaveLength(1);
  });

  it('exits after the last of two apps, with the worst code', async () => {
    const app = await fixture('process', { scenario: 'twoApps' });
    app.signal();
    await app.saw('first finished');
    app.open('second');
    const exit = await app.waitForExit();
    expect(exit.code).toBe(1);
    // One summary goes to stdout and one to stderr, so they have no order.
    expect(exit.output).toMatch(/first app failed[^]*@ past second[^]*Shutdown incomplete/);
    expect(exit.output).toMatch(/@ past second[^]*Shutdown complete/);
  });
});

describe('without a signal', () => {
  it.each([undefined, false])(
    'shutdown() from a handler answers, drains and exits (signals: %s)',
    async (signals) => {
      const app = await fixture('hooks', { adapter: 'express', signals });
      const response = call(`${app.url}/shutdown`);
      await app.saw('after Intake');
      app.open('handler');
      expect(await response).toMatchObject({ status: 200, body: 'bye' });
      const exit = await app.waitForExit();
      expectClean(exit);
      expectOrder(exit, ONCE);
      expect(exit.report.reason).toBe('asked\nto');
      expect(exit.output).toContain('Shutting down (asked\\u000ato)');
    },
  );

  it.each(ADAPTERS)(
    'app.close() on %s skips the delay, returns, and lets the process end by itself',
    async (adapter) => {
      const app = await fixture('hooks', {
        adapter,
        options: { graceMs: 600_000, delayMs: 300_000 },
        faults: { last: 'throw' },
      });
      const exit = await app.stop({ signal: CLOSE });
      expect(exit).toMatchObject({ code: 0, report: { ok: false, reason: 'app.close()' } });
      expectOrder(exit, [...ONCE, 'closed']);
    },
  );

  it('an app that does not listen skips the delay', async () => {
    expectClean(
      await (await fixture('process', { options: { graceMs: 600_000, delayMs: 300_000 } })).stop(),
    );
  });

  it.each([false, true])(
    'shutdownOnUncaught drains, tells Sentry once and exits 1 (rejection: %s)',
    async (rejection) => {
      const sentry = await sink();
      const app = await fixture('process', {
        scenario: 'uncaught',
        handled: true,
        rejection,
        dsn: sentry.dsn,
      });
      app.open('crash');
      const exit = await app.waitForExit();
      expect(exit).toMatchObject({
        code: 1,
        report: { reason: rejection ? 'unhandledRejection' : 'uncaughtException' },
      });
      expectOrder(exit, ['told boom', 'drained']);
      expect(sentry.errors()).toEqual(['boom']);
    },
  );

  it('leaves an uncaught error alone by default', async () => {
    const app = await fixture('process', { scenario: 'uncaught', dsn: (await sink()).dsn });
    app.open('crash');
    const exit = await app.waitForExit();
    expect(exit).toMatchObject({ code: 1, report: undefined });
    expect(said(exit)).not.toContain('drained');
  });
});

describe('the exit code', () => {
  it('is the one that the app set, if it set one', async () => {
    const exit = await (await fixture('situations', { scenario: 'exitCode' })).stop();
    expect(exit).toMatchObject({ code: 3, report: { ok: true } });
  });

  it.each([
    [false, 0],
    [true, 1],
  ])('does not depend on a logger that throws (a drain fails: %s)', async (fails, code) => {
    const exit = await (await fixture('situations', { scenario: 'endedLogger', fails })).stop();
    expect(exit).toMatchObject({ code, report: { ok: !fails } });
    expect(said(exit)).toContain('pool closed');
    expect(exit.output).toMatch(/\[Shutdown\] Shutdown (in)?complete/);
  });
});

it("a run that is killed does not leave an earlier run's ok in reportFile", async () => {
  const env = { SHUTDOWN_REPORT_FILE: join(tempFolder(), 'report.json') };
  expectClean(await (await fixture('process', {}, { env })).stop());
  const { report } = await (await fixture('process', {}, { env })).kill();
  expect(report).toMatchObject({ version: 1, ok: false });
});

describe('the watchdog', () => {
  it('exits 1 with a report when blocking code has used up the grace and the margin', async () => {
    const app = await fixture('process', {
      scenario: 'blocked',
      options: { graceMs: 500, forceExitMarginMs: 100 },
    });
    const exit = await app.stop();
    expect(exit).toMatchObject({ code: 1, report: { ok: false } });
    expect(exit.output).toContain('The watchdog is ending the process');
  });
});
