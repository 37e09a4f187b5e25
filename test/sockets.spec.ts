import { once } from 'node:events';
import { WebSocket } from 'ws';
import { freePort } from '../scripts/free-port.js';
import { expectClean, expectOrder, faults, fixture, said } from './support/apps';
import { defer } from './support/cleanup';
import { rawSocket } from './support/http';
import { connected, next, socketClient } from './support/sockets';

describe('Socket.io', () => {
  it.each([
    { adapter: 'express', transport: 'websocket', event: 'slow' },
    { adapter: 'express', transport: 'polling', event: 'guarded' },
    { adapter: 'fastify', transport: 'polling', event: 'slow', namespace: 'chat' },
    { adapter: 'fastify', transport: 'websocket', event: 'guarded', namespace: 'chat' },
    { adapter: 'express', transport: 'polling', event: 'slow', hasOwnPort: true },
  ])(
    'acks a running handler, then drops the client so that it reconnects: %j',
    async ({ transport, event, hasOwnPort, ...config }) => {
      const ownPort = hasOwnPort ? await freePort() : undefined;
      const app = await fixture('sockets', {
        ...config,
        ownPort,
        slowDisconnect: true,
        hold: 'Jobs',
      });
      const url = `http://127.0.0.1:${ownPort ?? app.port}/${config.namespace ?? ''}`;
      const client = await connected(url, { transports: [transport] });
      await rawSocket(ownPort ?? app.port);
      const answer = client.emitWithAck(event);
      await app.saw('at handler');
      app.signal();
      await app.saw('at hold');

      const newcomer = socketClient(url, { transports: [transport] });
      await next(newcomer, 'connect_error');
      expect(newcomer.active).toBe(true);
      expect(await client.emitWithAck('echo', 'still served')).toBe('still served');
      const retrying = new Promise((resolve) => client.io.once('reconnect_attempt', resolve));
      app.open('hold');
      await app.saw('past hold');
      app.open('handler');
      expect(await answer).toBe('answer');
      await Promise.all([retrying, app.saw('at disconnect')]);
      app.open('disconnect');

      const exit = await app.waitForExit();
      expectClean(exit);
      expectOrder(exit, ['past handler', 'past disconnect', 'destroy']);
      expect(exit.report.http.refused).toBe(0);
    },
  );

  it.each(['slow', 'guarded'])(
    'drops each client as soon as its own handlers are done, and hears it until then (%s)',
    async (event) => {
      const app = await fixture('sockets', { adapter: 'express' });
      const [busy, idle] = [await connected(app.url), await connected(app.url)];
      const answer = busy.emitWithAck(event);
      await app.saw('at handler');
      const dropped = next(idle, 'disconnect');
      app.signal();
      await dropped;
      expect(await busy.emitWithAck('echo', 'still heard')).toBe('still heard');
      app.open('handler');
      expect(await answer).toBe('answer');
      expectClean(await app.waitForExit());
    },
  );

  it('awaits a handler whose client has gone', async () => {
    const app = await fixture('sockets', { adapter: 'express' });
    const leaving = await connected(app.url);
    leaving.emit('slow');
    await app.saw('at handler');
    leaving.close();
    app.signal();
    await app.waitForOutput('waiting for socket handlers (Gateway.slow)');
    app.open('handler');
    expectClean(await app.waitForExit());
  });

  it('is not held by a client that never stops asking, and lists what it did not handle', async () => {
    const app = await fixture('sockets', { adapter: 'express', options: { graceMs: 600_000 } });
    const chatty = await connected(app.url, { transports: ['websocket'] });
    const asking = setInterval(() => chatty.emit('busy'), 5);
    defer(() => clearInterval(asking));
    await app.saw('busy');
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report.unfinished.items).toContain('event busy');
  });

  it('is not held by an endless stream or a dead polling client', async () => {
    const app = await fixture('sockets', { adapter: 'express', options: { lingerMs: 200 } });
    (await connected(app.url)).emit('watch');
    await app.saw('watching');
    expect((await fetch(`${app.url}/socket.io/?EIO=4&transport=polling`)).status).toBe(200);
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report.unfinished.items).toEqual(['event watch']);
  });

  it('is not held by a handler that waits for a client that has left', async () => {
    const app = await fixture('sockets', { adapter: 'express', options: { graceMs: 600_000 } });
    const client = await connected(app.url, { transports: ['websocket'] });
    await next(client.emit('confirm'), 'sure?');
    app.signal();
    await app.saw('after Jobs');
    client.close();
    expectClean(await app.waitForExit());
  });

  it("gives a handler's Observable lingerMs", async () => {
    const options = { graceMs: 600_000, lingerMs: 300_000 };
    const app = await fixture('sockets', { adapter: 'express', options });
    const answer = (await connected(app.url)).emitWithAck('observed');
    await app.saw('at handler');
    app.signal();
    await app.waitForOutput('waiting for socket handlers (event observed)');
    app.open('handler');
    expect(await answer).toBe('answer');
    expectClean(await app.waitForExit());
  });

  it("runs a gateway's first two hooks after its last handler, and before its clients are dropped", async () => {
    const app = await fixture('sockets', {
      adapter: 'express',
      saysGoodbye: true,
      slowDisconnect: true,
    });
    const [busy, idle] = [await connected(app.url), await connected(app.url)];
    const goodbyes = [busy, idle].map((client) => next(client, 'goodbye'));
    busy.emit('slow');
    await app.saw('at handler');
    app.signal();
    await app.saw('after Jobs');
    expect(await idle.emitWithAck('echo', 'still served')).toBe('still served');
    ['handler', 'disconnect'].forEach(app.open);
    await Promise.all(goodbyes);
    const exit = await app.waitForExit();
    expectClean(exit);
    expect(said(exit).filter((event) => /past|goodbye|destroy/.test(event))).toEqual([
      'past handler',
      'goodbye',
      'past disconnect',
      'past disconnect',
      'destroy',
    ]);
  });

  it('keeps the connection of a handler that overran, until it has answered after the hooks', async () => {
    const app = await fixture('sockets', {
      adapter: 'express',
      lastHookEndsHandler: true,
      options: { graceMs: 6_000 },
    });
    const answer = (await connected(app.url, { transports: ['websocket'] })).emitWithAck('slow');
    await app.saw('at handler');
    app.signal();
    expect(await answer).toBe('answer');
    expectClean(await app.waitForExit());
  });

  it('drops the clients even when a handler overruns', async () => {
    const app = await fixture('sockets', { adapter: 'express', options: { graceMs: 3_000 } });
    const client = await connected(app.url, { transports: ['websocket'] });
    client.emit('slow');
    await app.saw('at handler');
    const dropped = next(client, 'disconnect');
    expect(faults(await app.stop())).toMatchObject([
      { name: 'socket handlers', pending: { items: ['Gateway.slow'] } },
    ]);
    expect(await dropped).toBe('transport close');
  });
});

describe('ws', () => {
  async function connect(port: number) {
    const client = new WebSocket(`ws://127.0.0.1:${port}`);
    defer(() => client.on('error', () => undefined).terminate());
    await once(client, 'open');
    return client;
  }

  it.each([false, true])(
    'replies, refuses newcomers, closes with 1001, and cuts a deaf client (own port: %s)',
    async (hasOwnPort) => {
      const ownPort = hasOwnPort ? await freePort() : undefined;
      const app = await fixture('sockets', {
        adapter: 'express',
        ws: true,
        ownPort,
        options: { lateRequests: '503' },
      });
      const port = ownPort ?? app.port;
      const client = await connect(port);
      (await connect(port)).pause();
      client.send(JSON.stringify({ event: 'slow' }));
      await app.saw('at handler');
      app.signal();
      await app.saw('after Jobs');

      await expect(connect(port)).rejects.toThrow('503');
      const [reply, closed] = [once(client, 'message'), once(client, 'close')];
      app.open('handler');
      expect(String((await reply)[0])).toBe('"answer"');
      expect((await closed)[0]).toBe(1001);
      expectClean(await app.waitForExit());
    },
  );
});
