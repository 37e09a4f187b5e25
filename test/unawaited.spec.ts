import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expectClean, expectOrder, faults, fixture, said } from './support/apps';
import { defer } from './support/cleanup';
import { call } from './support/http';

/** A service that holds its answers until `release()`, and from then on takes a fifth of a second. */
async function remoteService() {
  const events = new EventEmitter();
  const released = once(events, 'release');
  const server = createServer(({ url }, response) => {
    events.emit('request');
    void released
      .then(() => sleep(200))
      .then(() => response.end(url === '/large' ? Buffer.alloc(1 << 20) : 'ok'));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as { port: number }).port}`;
  return { host, release: () => events.emit('release'), asked: once(events, 'request') };
}

async function start(config = {}, options = {}) {
  const remote = await remoteService();
  const all = { adapter: 'express', remote: `http://${remote.host}`, ...config };
  return { remote, app: await fixture('unawaited', all, options) };
}

describe('outgoing work', () => {
  const KINDS = ['fetch', 'chain', 'http', 'child'];

  async function finishAfterHooks(options: object) {
    const { app, remote } = await start({ options });
    await call(`${app.url}/out/${KINDS}`);
    app.signal();
    await app.saw('destroy');
    remote.release();
    app.open('child');
    return app.waitForExit();
  }

  it('is awaited after the hooks, while the stores are open', async () => {
    const exit = await finishAfterHooks({});
    expectClean(exit);
    for (const kind of KINDS) expectOrder(exit, ['destroy', `finished ${kind}`, 'stores']);
    expect(exit.report).not.toHaveProperty('unfinished');
  });

  it('gets a second, and is not named, if it begins during a flush', async () => {
    const { app } = await start({ fetchesInFlush: true });
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report.durationMs).toBeGreaterThanOrEqual(1_000);
    expect(exit.report).not.toHaveProperty('unfinished');
  });

  it('is neither awaited nor named when disabled', async () => {
    const exit = await finishAfterHooks({ disable: ['outgoing'] });
    expect(said(exit)).not.toContain('finished chain');
    expect(exit.report).not.toHaveProperty('unfinished');
  });

  it('is named if it outlasts that, without path, query or arguments, and is no fault', async () => {
    const { app, remote } = await start({ options: { graceMs: 600_000, lingerMs: 100 } });
    await call(`${app.url}/out/fetch,http,shell`);
    const { code, report, output } = await app.stop();
    expect([code, report.ok]).toEqual([0, true]);
    expect(report.unfinished.items.sort()).toEqual([
      `GET ${remote.host}`,
      `POST ${remote.host}`,
      'sleep',
    ]);
    expect(output).toMatch(/WARN.*Shutdown complete.*left unfinished \(.*POST 127/);
    expect(output).not.toMatch(/hush|orders/);
  });

  it('leaves out what began in the boot, and a child that is unreferenced or never started', async () => {
    const { app } = await start({ fetchesInBoot: true });
    await call(`${app.url}/out/unreferenced,missing`);
    expect((await app.stop()).report).not.toHaveProperty('unfinished');
  });

  it('leaves out idle connections, and an answer that has come but that nobody reads', async () => {
    const { app, remote } = await start();
    remote.release();
    await call(`${app.url}/out/fetch,http,unread`);
    await Promise.all(['fetch', 'http', 'unread'].map((kind) => app.saw(`finished ${kind}`)));
    expect((await app.stop()).report).not.toHaveProperty('unfinished');
  });

  it('leaves out a large answer whose body nobody reads', async () => {
    const { app, remote } = await start({ options: { graceMs: 600_000, lingerMs: 300_000 } });
    remote.release();
    await call(`${app.url}/out/large`);
    await app.saw('finished large');
    expect((await app.stop()).report).not.toHaveProperty('unfinished');
  });

  it.each(['export', 'stream'])(
    "does not wait long for an agent's %s, or name it",
    async (kind) => {
      const { app, remote } = await start({ options: { graceMs: 600_000, lingerMs: 300_000 } });
      await Promise.all([call(`${app.url}/out/${kind}`), remote.asked]);
      expect((await app.stop()).report).not.toHaveProperty('unfinished');
    },
  );

  it('names what began more than graceMs before the signal too', async () => {
    const graceMs = 1_500;
    const { app, remote } = await start({ options: { graceMs, lingerMs: 0 } });
    await call(`${app.url}/out/fetch`);
    // The age itself is what is tested.
    await sleep(graceMs + 500);
    await call(`${app.url}/out/http`);
    expect((await app.stop()).report.unfinished.items).toEqual([
      `POST ${remote.host}`,
      `GET ${remote.host}`,
    ]);
  });

  it('goes on after app.close(), which does not wait for it', async () => {
    const { app, remote } = await start();
    await call(`${app.url}/out/http`);
    app.signal('SIGWINCH');
    await app.saw('closed');
    remote.release();
    const exit = await app.waitForExit();
    expectOrder(exit, ['closed', 'finished http']);
    expect(exit.report).not.toHaveProperty('unfinished');
  });
});

describe('trackProviders', () => {
  it('awaits a method before the hooks, and neither a loop from the boot nor a poller', async () => {
    const options = { trackProviders: true, graceMs: 600_000, lingerMs: 200 };
    const { app } = await start({ options, polls: true }, { audit: true });
    await call(`${app.url}/mail/send`);
    app.signal();
    await app.waitForOutput(/waiting for .*Mailer.send/);
    app.open('mail');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['sent', 'destroy']);
    expect([new Set(exit.report.unfinished.items), exit.cut]).toEqual([
      new Set(['Poller.poll']),
      [],
    ]);
  });

  it('gives the long poll of a loop from the boot only lingerMs, after the hooks', async () => {
    const options = { trackProviders: true, graceMs: 600_000, lingerMs: 200 };
    const { app } = await start({ options, longPolls: true });
    app.open('poll 0');
    await app.saw('at poll 1');
    // What is tested is that the poll has run for most of the time.
    await sleep(1_000);
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report.unfinished.items).toEqual(['Poller.receive']);
    expect(exit.output).toContain("set trackProviders: { except: ['Poller.receive'] }.");
  });

  it('names a method that overruns', async () => {
    const { app } = await start({ options: { trackProviders: true, graceMs: 1_500 } });
    await call(`${app.url}/mail/send`);
    const exit = await app.stop();
    expect(exit.code).toBe(1);
    expect(exit.output).toMatch(/provider methods timed out .*\(Mailer.send\)/);
  });

  it('leaves out the classes in except', async () => {
    const { app } = await start({ exceptMailer: true }, { audit: true });
    await call(`${app.url}/mail/send`);
    expect(await app.stop()).toMatchObject({ code: 0, cut: ['Mailer.send'] });
  });
});

describe('by default, a provider call', () => {
  const options = { trackProviders: { afterHooks: true }, graceMs: 600_000, lingerMs: 100 };

  it('ends before the hooks, and before a drain above Sockets, while it is young', async () => {
    const { app } = await start({ options: { ...options, lingerMs: 300_000 } });
    await call(`${app.url}/mail/send`);
    app.signal();
    await app.waitForOutput(/waiting for provider methods \(Mailer.send\)/);
    app.open('mail');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['sent', 'after Sockets', 'destroy']);
  });

  it('is awaited after the hooks and before the lease is released, and the log says how to exclude it', async () => {
    const { app } = await start({ options, longPolls: true }, { audit: true });
    await call(`${app.url}/mail/send`);
    app.signal();
    await app.waitForOutput(
      "(Mailer.send). If they may be cut, set trackProviders: { except: ['Mailer.send'], afterHooks: true }",
    );
    app.open('mail');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['destroy', 'past mail', 'lease released', 'stores']);
    expect([exit.cut, exit.report.unfinished]).toEqual([[], undefined]);
  });

  it.each([
    ['can never end', 'hang'],
    ['is a loop that a hook ends', 'relay'],
  ])('that %s does not hold the deploy', async (_what, method) => {
    const { app } = await start({ options });
    await call(`${app.url}/mail/${method}`);
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report).not.toHaveProperty('unfinished');
  });

  it('that a hook breaks is listed with its cure, and fails the audit', async () => {
    const { app } = await start({ options }, { audit: true });
    await call(`${app.url}/mail/sendThroughClient`);
    const { code, cut, report, output } = await app.stop();
    expect([code, cut, report.unfinished.items]).toEqual([0, ['Mailer.sendThroughClient'], cut]);
    expect(output).toMatch(/WARN.*\(Mailer.sendThroughClient\). Put @Tracked\(\)/);
  });

  it('that a hook begins is awaited, and a reconnection that its close sets off is only listed', async () => {
    const { app } = await start({ options, reconnects: true });
    app.signal();
    await app.waitForOutput(/waiting for .*\(Broker.flush\)/);
    app.open('flush');
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(said(exit)).toContain('past flush');
    expect(exit.report.unfinished.items).toEqual(['Broker.reconnect']);
  });

  it('that a drain at Cluster begins is awaited too', async () => {
    const { app } = await start({ options, mailsAtCluster: true });
    app.signal();
    await app.waitForOutput(/waiting for .*\(Mailer.send\)/);
    app.open('mail');
    expectOrder(await app.waitForExit(), ['lease released', 'past mail', 'stores']);
  });

  it('is cut at phases.cluster.timeoutMs', async () => {
    const { app } = await start({
      options: { ...options, phases: { cluster: { timeoutMs: 200 } } },
    });
    await call(`${app.url}/mail/send`);
    expect(faults(await app.stop())).toMatchObject([{ name: 'provider methods', priority: 600 }]);
  });

  it('is a fault if it outlasts the grace', async () => {
    const { app } = await start({ options: { ...options, graceMs: 2_000 } });
    await call(`${app.url}/mail/send`);
    expect(faults(await app.stop())).toMatchObject([
      { name: 'provider methods', pending: { items: ['Mailer.send'] } },
    ]);
  });

  it('that began more than graceMs before the signal gets lingerMs, and is listed', async () => {
    const { app } = await start({ options: { ...options, graceMs: 1_500, lingerMs: 100 } });
    await call(`${app.url}/mail/send`);
    // The age itself is what is tested.
    await sleep(2_500);
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report.unfinished.items).toEqual(['Mailer.send']);
  });

  it('is not awaited by app.close()', async () => {
    const { app } = await start({ options });
    await call(`${app.url}/mail/send`);
    app.signal('SIGWINCH');
    await app.saw('closed');
    expect(said(app)).not.toContain('past mail');
  });
});

it.each([true, false])(
  'the same rejections are unhandled with @Tracked() as without (stock: %s)',
  async (stock) => {
    const app = await fixture('rejections', { stock }, { ready: 'done' });
    expect(said(app).filter((line) => line.startsWith('unhandled'))).toEqual([
      'unhandled plain dropped',
      'unhandled declared dropped',
    ]);
  },
);

describe("the test kit's audit", () => {
  const options = { trackProviders: false };

  it('lists calls that ran at the exit or that a hook broke, and waits for none', async () => {
    const { app } = await start({ options }, { audit: true });
    await call(`${app.url}/mail/send`);
    await call(`${app.url}/mail/sendThroughClient`);
    expect(await app.stop()).toMatchObject({
      code: 0,
      cut: ['Mailer.send', 'Mailer.sendThroughClient'],
    });
  });

  it.each([
    ['is off', {}, false, 'SIGTERM'],
    ['meets no module', { stock: true }, true, 'SIGTERM'],
    ['is killed', {}, true, 'SIGKILL'],
  ])('lists nothing, not even an empty list, when it %s', async (_when, config, audit, signal) => {
    const { app } = await start({ options, ...config }, { audit });
    expect(await app.stop({ signal })).not.toHaveProperty('cut');
  });
});
