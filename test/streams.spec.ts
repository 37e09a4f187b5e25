import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { ADAPTERS, expectClean, expectOrder, faults, fixture } from './support/apps';
import { call, eventStream, open } from './support/http';

const FOR_GOOD = { graceMs: 600_000, streamGraceMs: 300_000, lingerMs: 300_000 };

describe.each(ADAPTERS)('streams on %s', (adapter) => {
  const start = (options = {}) => fixture('http', { adapter, options });

  it.each(['answer', 'chat'])(
    'a streamed answer to a POST (/%s) is work, and an overrun is a fault',
    async (path) => {
      const app = await start({ streamGraceMs: 0, phases: { http: { timeoutMs: 300 } } });
      await eventStream(`${app.url}/${path}`, { method: 'POST' });
      expect(faults(await app.stop())).toMatchObject([
        { name: 'HTTP requests', pending: { items: [`POST /${path}`] } },
      ]);
    },
  );

  it('a GET stream with @Tracked() is work too, even under app.close()', async () => {
    const app = await start({ streamGraceMs: 0, phases: { http: { timeoutMs: 300 } } });
    await eventStream(`${app.url}/tracked`);
    app.signal('SIGWINCH');
    await app.saw('closed');
    app.open('answer');
    expect(faults(await app.waitForExit())).toMatchObject([
      { name: 'HTTP requests', pending: { items: ['GET /tracked'] } },
    ]);
  });

  it('a GET stream that ends by itself arrives whole, and the rest of its handler is awaited', async () => {
    const app = await start(FOR_GOOD);
    const { whole } = await eventStream(`${app.url}/by-hand`);
    app.signal();
    await app.saw('after Jobs');
    app.open('answer');
    expect(await whole).toEqual(['first', 'last']);
    await app.waitForOutput('waiting for HTTP event streams (GET /by-hand)');
    app.open('transcript');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['past transcript', 'destroy']);
    expect(exit.output).not.toContain('event stream(s)');
  });

  it('a GET stream that is silent for lingerMs is ended cleanly, and counted', async () => {
    const app = await start({ ...FOR_GOOD, lingerMs: 200 });
    const streams = [
      await eventStream(`${app.url}/finite`),
      await eventStream(`${app.url}/by-hand`),
    ];
    const exit = await app.stop();
    expectClean(exit);
    expect(await Promise.all(streams.map(({ whole }) => whole))).toEqual([['first'], ['first']]);
    expect(exit.output).toContain('Ended 2 event stream(s), 0 still sending');
  });

  it('a GET stream stays open while other work runs, and past streamGraceMs no longer', async () => {
    const app = await start({ ...FOR_GOOD, streamGraceMs: 0 });
    const { message, whole } = await eventStream(`${app.url}/events`);
    const guarded = open(`${app.url}/guarded-events`);
    guarded.request.end();
    const slow = call(`${app.url}/slow/a`);
    await Promise.all([app.saw('at a'), app.saw('at guard')]);
    app.signal();
    await app.saw('after Intake');
    app.open('guard');
    await app.waitForOutput('waiting for HTTP requests (GET /slow/:id)');
    await once(message, 'data');
    app.open('a');

    expect(await slow).toMatchObject({ body: 'done a' });
    expect((await whole)[0]).toBe('{"tick":0}');
    expect(await text(await guarded.response)).toContain('{"tick":0}');
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.output).toContain('Ended 2 event stream(s), 2 still sending');
    expect(exit.output).not.toContain('ERROR');
  });

  it('a GET stream that never stops sending is ended at the deadline, which is no fault', async () => {
    const app = await start({ graceMs: 4_000, streamGraceMs: 300_000 });
    const { whole } = await eventStream(`${app.url}/events`);
    expectClean(await app.stop());
    await whole;
  });

  it('app.close() soon ends a GET stream that is endless', async () => {
    const app = await start(FOR_GOOD);
    const { whole } = await eventStream(`${app.url}/events`);
    app.signal('SIGWINCH');
    await Promise.all([whole, app.saw('closed')]);
    expectClean(await app.waitForExit());
  });
});
