import { once } from 'node:events';
import { WebSocket } from 'ws';
import { ADAPTERS, expectClean, fixture } from './support/apps';
import { defer } from './support/cleanup';

const FOR_GOOD = { graceMs: 600_000, lingerMs: 300_000 };
const UNOWNED = 'an upgraded connection that no gateway owns';

describe.each(ADAPTERS)('a WebSocket that is no gateway, on %s', (adapter) => {
  async function connect(options: object, message?: string) {
    const app = await fixture('upgraded', { adapter, options });
    await app.saw('serving');
    const client = new WebSocket(app.url);
    defer(() => client.terminate());
    const heard = [];
    client.on(
      'message',
      (data) => heard.push(String(data)) && String(data) === 'paid' && client.close(),
    );
    const closed = once(client, 'close').then(() => heard);
    await once(client, 'open');
    if (message) {
      client.send(message);
      await app.saw('at pay');
    }
    app.signal();
    return { app, closed };
  }

  it('gets lingerMs for its reply, before the last hooks', async () => {
    const { app, closed } = await connect(FOR_GOOD, 'by a function');
    await app.waitForOutput(`waiting for upgraded connections (${UNOWNED})`);
    app.open('pay');
    expect(await closed).toEqual(['paid']);
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.report).not.toHaveProperty('unfinished');
  });

  it('stays through every hook, and while a provider call is awaited', async () => {
    const { app, closed } = await connect({ ...FOR_GOOD, lingerMs: 100 }, 'by a provider');
    await app.waitForOutput('hold this deploy (Payments.pay)');
    app.open('pay');
    expect(await closed).toEqual(['goodbye', 'paid']);
    expectClean(await app.waitForExit());
  });

  it('is named if it has talked, and is then destroyed', async () => {
    const { app } = await connect({ lingerMs: 100 }, 'by a function');
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.report.unfinished.items).toEqual([UNOWNED]);
  });

  it('does not get lingerMs if it has been silent, and is not named', async () => {
    const { app, closed } = await connect(FOR_GOOD);
    const exit = await app.waitForExit();
    expectClean(exit);
    expect([await closed, exit.report.unfinished]).toEqual([['goodbye'], undefined]);
  });
});
