import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { expectClean, expectOrder, faults, fixture, said } from './support/apps';
import { defer } from './support/cleanup';
import { call } from './support/http';
import { AS_PID_1, signalPid1 } from './support/pid-1';

/** Far longer than a spec may take, so a shutdown that waits for either fails. */
const FOR_GOOD = { graceMs: 600_000, lingerMs: 300_000 };
const start = (scenario: string, config = {}, wrapper = []) =>
  fixture(
    'own-shutdown',
    { adapter: 'express', scenario, options: FOR_GOOD, ...config },
    { wrapper },
  );

describe('the exit', () => {
  it('is at once as PID 1 with nothing open', async () => {
    const app = await start('idle', {}, AS_PID_1);
    signalPid1(app);
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.report).not.toHaveProperty('stillOpen');
  });

  it('waits as PID 1 for the event loop to empty, and for what beforeExit starts', async () => {
    const app = await start('debounces', {}, AS_PID_1);
    signalPid1(app);
    await app.saw('at debounce');
    app.open('debounce');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['past debounce', 'last spans']);
  });

  it('comes as PID 1 although a loop keeps a pool busy, which is named and never refused', async () => {
    const options = { ...FOR_GOOD, lingerMs: 200 };
    const app = await start('queriesForGood', { options }, AS_PID_1);
    signalPid1(app);
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.report.unfinished.items).toEqual(['a use of pg pool']);
    expect(said(exit)).not.toContain('refused');
  });

  it('follows the last wait at once, so that no timer begins a query that is then cut', async () => {
    const exit = await (await start('queriesLast')).stop();
    expectClean(exit);
    expect(said(exit).filter((line) => /^(began|ended)$/.test(line))).toEqual(['began', 'ended']);
    expect(exit.report).not.toHaveProperty('unfinished');
  });

  it.each([
    ['as PID 1, with a warning after lingerMs', AS_PID_1, { lingerMs: 100 }, true],
    ['elsewhere, at once and only in the report', [], FOR_GOOD, false],
  ])('names what is still open %s', async (_where, wrapper, options, warns) => {
    const remote = createServer((socket) => socket.on('error', () => undefined).resume());
    await once(remote.listen(0, '127.0.0.1'), 'listening');
    defer(() => remote.close());
    const { port } = remote.address() as AddressInfo;
    const app = await start('leavesOpen', { remotePort: port, options }, wrapper);
    await app.saw('connected');
    if (wrapper.length > 0) signalPid1(app);
    else app.signal();
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.report.stillOpen).toEqual({
      count: 2,
      items: [`127.0.0.1:${port}`, 'Timeout (1)'],
    });
    expect(new RegExp(`WARN .*Shutdown complete.*Still open.*:${port}`).test(exit.output)).toBe(
      warns,
    );
    expect(exit.output.includes('Still open')).toBe(warns);
  });
});

describe('another listener for the signal', () => {
  it.each([
    [{}, 0],
    [{ exits: true, fails: true }, 1],
  ])(
    'goes on after app.close(), and the report and the code are set by then: %j',
    async (config, code) => {
      const app = await start('closesItself', config);
      await app.saw('listens true');
      app.signal();
      await app.saw('at after close');
      app.open('after close');
      const exit = await app.waitForExit();
      expect(exit).toMatchObject({ code, report: { ok: code === 0 } });
      expect(said(exit)).toContain('past after close');
      expect(said(exit)).not.toContain('removed listener ran');
      expect(exit.output.match(/Shutdown (in)?complete/g)).toHaveLength(1);
    },
  );

  it("may await app.close() in a provider's method", async () => {
    const exit = await (await start('providerCloses')).stop();
    expectClean(exit);
    expect(said(exit)).toContain('after close');
  });

  it('is a fault if its promise outlasts the grace', async () => {
    const exit = await (await start('stuckListener', { options: { graceMs: 1_000 } })).stop();
    expect([exit.code, faults(exit)]).toMatchObject([1, [{ name: 'the SIGTERM listener flush' }]]);
  });

  it('may be a Nest app without the module, which is awaited past lingerMs and gets no warning', async () => {
    const app = await start('secondApp', { options: { ...FOR_GOOD, lingerMs: 0 } });
    await app.saw('checked');
    app.signal();
    await app.saw('after Sockets');
    app.open('second app');
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(said(exit)).toContain('past second app');
    expect(exit.output).not.toContain('Another SIGTERM listener');
  });
});

it("a hook's close is still put off after the store has reconnected during the drain", async () => {
  const exit = await (await start('reconnects')).stop();
  expectClean(exit);
  expect(said(exit)).toContain('answer PONG');
});

it('a slow hook in an app that listens gets a warning that says what to use', async () => {
  const { output } = await (await start('slowHook', { hookMs: 2_600 })).stop();
  expect(output).toMatch(/WARN.*Registry.beforeApplicationShutdown took.*delayMs.*stopSignal/);
});

it('a hook that does a second of work gets no warning', async () => {
  const { output } = await (await start('slowHook', { hookMs: 1_100 })).stop();
  expect(output).not.toContain('WARN');
});

it('a hook that is cut is told to raise graceMs, and not to set a delay', async () => {
  const { output } = await (
    await start('slowHook', { hookMs: 600_000, options: { graceMs: 4_000 } })
  ).stop();
  expect(output).toMatch(/beforeApplicationShutdown timed out .* raise graceMs \(now 4000\)/);
  expect(output).not.toContain('delayMs');
});

it("Fastify's preClose runs once, at Intake, and its onClose gets a hook's time", async () => {
  const app = await start('fastifyPlugin', { adapter: 'fastify' });
  const poll = call(`${app.url}/poll`);
  await app.saw('held');
  app.signal();
  expect(await poll).toMatchObject({ status: 204 });
  await app.waitForOutput(/After 6[.\d]* s, waiting for NestApplication.dispose/);
  app.open('onClose');
  const exit = await app.waitForExit();
  expectClean(exit);
  expectOrder(exit, ['preClose', 'after Intake', 'past onClose']);
});
