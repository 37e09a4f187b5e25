import { setTimeout as sleep } from 'node:timers/promises';
import { ADAPTERS, expectClean, expectOrder, fixture, type Fixture } from './support/apps';
import { call, eventStream, open } from './support/http';

/** Far longer than a spec may take, so a shutdown that waits for either fails. */
const FOR_GOOD = { graceMs: 600_000, lingerMs: 300_000 };

async function hangUp(app: Fixture, path: string) {
  const { request } = open(`${app.url}/${path}`);
  request.end();
  await app.saw('polling');
  request.destroy();
}

describe.each(ADAPTERS)('on %s', (adapter) => {
  const start = (options: object = FOR_GOOD, config = {}) =>
    fixture('lifetimes', { adapter, options, ...config }, { env: { NODE_OPTIONS: '--expose-gc' } });

  it.each(['SIGTERM', 'SIGWINCH'])(
    'a request is over when its guard has answered by itself (%s)',
    async (signal) => {
      const app = await start(FOR_GOOD, { keepsGuard: true });
      expect(await call(`${app.url}/login`)).toMatchObject({ status: 302 });
      expect(await call(`${app.url}/in-flight`)).toMatchObject({ body: '0' });
      expectClean(await app.stop({ signal }));
    },
  );

  it.each(['SIGTERM', 'SIGWINCH'])(
    'a handler that is garbage does not hold the shutdown (%s)',
    async (signal) => {
      const app = await start();
      await hangUp(app, 'poll');
      const exit = await app.stop({ signal });
      expectClean(exit);
      expect(exit.report).not.toHaveProperty('unfinished');
    },
  );

  it('requests that never settle are freed while the app runs', async () => {
    const app = await start();
    await call(`${app.url}/login`);
    await hangUp(app, 'poll');
    expect(await call(`${app.url}/freed`)).toMatchObject({ status: 200 });
  });

  it('an old handler that something keeps alive gets lingerMs, and is listed', async () => {
    const app = await start({ graceMs: 1_500, lingerMs: 100 });
    await hangUp(app, 'subject');
    // The age itself is what is tested.
    await sleep(2_500);
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report.unfinished.items).toEqual(['GET /subject']);
  });

  it('a method behind a timeout interceptor is awaited, through a collection too', async () => {
    const app = await start();
    expect(await call(`${app.url}/transfer`)).toMatchObject({ status: 408 });
    app.signal();
    await app.waitForOutput('waiting for HTTP requests (GET /transfer)');
    app.open('transfer');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['past transfer', 'destroy']);
  });

  it("a route on the adapter itself is awaited after its answer, which is no guard's", async () => {
    const app = await start();
    await call(`${app.url}/webhook`);
    expect(await call(`${app.url}/in-flight`)).toMatchObject({ body: '1' });
    app.open('webhook');
    expectClean(await app.stop());
  });

  it('a provider call that feeds an event stream is no fault when that is ended', async () => {
    const app = await start({ ...FOR_GOOD, lingerMs: 100, trackProviders: { afterHooks: true } });
    await eventStream(`${app.url}/feed`);
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report.unfinished.items).toEqual(['Feed.pump']);
  });

  it('a request that overran keeps its connection, and is answered after the hooks', async () => {
    const app = await start({ graceMs: 8_000 });
    const answer = call(`${app.url}/export`);
    await app.saw('at export');
    app.signal();
    await app.saw('last hook');
    app.open('export');
    expect(await answer).toMatchObject({ status: 200, body: 'rows' });
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.output).toMatch(/WARN.*Hooks ran under work.*GET \/export/);
  });
});

it('a request is over when its upload broke off before its method began', async () => {
  const app = await fixture('lifetimes', { adapter: 'express', options: FOR_GOOD });
  const { request } = open(`${app.url}/upload`, {
    method: 'POST',
    headers: { 'content-length': 1e6 },
  });
  request.write('a start');
  await app.saw('uploading');
  request.destroy();
  expectClean(await app.stop());
});
