import { setImmediate as nextTurn } from 'node:timers/promises';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import { firstValueFrom } from 'rxjs';
import { freePort } from '../scripts/free-port.js';
import { expectClean, expectOrder, faults, fixture, said } from './support/apps';
import { defer } from './support/cleanup';
import { call } from './support/http';
import { relay } from './support/relay';
import { keyspace, redis, redisOptions } from './support/stores';

async function setUp(name: string, config: object, appOptions = {}) {
  const { env, prefix } = keyspace();
  const options =
    name === 'TCP'
      ? { host: '127.0.0.1', port: await freePort() }
      : redisOptions(process.env.REDIS_URL);
  const transport = { transport: Transport[name], options };
  const app = await fixture(
    'microservice',
    { ...config, transport: { ...transport, options: { ...options, ...appOptions } } },
    { env },
  );
  const client = ClientProxyFactory.create(transport);
  defer(() => client.close());
  await client.connect();
  const send = (pattern: string, data = 0) =>
    firstValueFrom(client.send(`${prefix}.${pattern}`, data));
  // Before Nest 12, a Redis transport is ready before it has subscribed.
  const admin = redis();
  while (name === 'REDIS' && (await admin.pubsub('CHANNELS', `${prefix}.*`)).length < 3);
  return { app, client, prefix, send };
}

describe.each(['TCP', 'REDIS'])('a microservice on %s', (name) => {
  it.each([
    ['standalone', undefined, 'SIGTERM'],
    ['hybrid', 'express', 'SIGTERM'],
    ['standalone, closed by the app', undefined, 'SIGWINCH'],
  ])(
    '%s finishes its handlers and replies, and a busy peer cannot hold it',
    async (_kind, adapter, signal) => {
      const { app, client, prefix, send } = await setUp(name, { adapter, unheld: true });
      const size = name === 'TCP' ? 12 << 20 : 10;
      const reply = send('slow', size);
      client.emit(`${prefix}.event`, 0);
      const pester = setInterval(() => send('busy').catch(() => undefined), 10);
      defer(() => clearInterval(pester));
      await Promise.all(['at request', 'at event', 'second handler', 'busy'].map(app.saw));
      app.signal(signal);
      await app.saw('after Http');

      if (name === 'TCP') expect(await send('busy')).toBe('done');
      app.open('event');
      await app.saw('past event');
      app.open('request');
      expect((await reply).length).toBe(size);
      const exit = await app.waitForExit();
      clearInterval(pester);
      expectClean(exit);
      expectOrder(exit, ['past event', 'past request', 'destroy']);
      expect(said(exit).slice(said(exit).indexOf('after Sockets'))).not.toContain('busy');
    },
  );

  it('names an event handler that overruns', async () => {
    const { app, client, prefix } = await setUp(name, {
      options: { phases: { jobs: { timeoutMs: 300 } } },
    });
    client.emit(`${prefix}.event`, 0);
    await app.saw('at event');
    expect(faults(await app.stop())).toMatchObject([{ pending: { items: [`${prefix}.event`] } }]);
  });
});

it('a TCP microservice answers the connections that wait to be accepted at the signal', async () => {
  const { env, prefix } = keyspace();
  const transport = {
    transport: Transport.TCP,
    options: { host: '127.0.0.1', port: await freePort() },
  };
  const app = await fixture('microservice', { transport }, { env });
  process.kill(app.pid, 'SIGSTOP');
  const clients = Array.from({ length: 30 }, () => ClientProxyFactory.create(transport));
  defer(() => clients.forEach((client) => client.close()));
  await Promise.all(clients.map((client) => client.connect()));
  const replies = clients.map((client) =>
    firstValueFrom(client.send(`${prefix}.busy`, 0)).catch(String),
  );
  await nextTurn();
  app.signal();
  app.signal('SIGCONT');
  expect(new Set(await Promise.all(replies))).toEqual(new Set(['done']));
});

it('a Redis message that is on the wire at the signal is handled and answered', async () => {
  const far = await relay(process.env.REDIS_URL, { lagMs: 100 });
  const { app, prefix } = await setUp('REDIS', {}, redisOptions(far.url));
  await redis().publish(`${prefix}.event`, JSON.stringify({ pattern: `${prefix}.event`, data: 0 }));
  app.signal();
  await app.waitForOutput('waiting for ServerRedis handlers');
  app.open('event');
  const exit = await app.waitForExit();
  expectClean(exit);
  expectOrder(exit, ['past event', 'after Jobs']);
});

it.each([
  ['@EventPattern', 'event', 'event'],
  ['@MessagePattern', 'slow', 'request'],
])(
  'a TCP event for a %s that comes after Intake is handled before the hooks',
  async (_kind, pattern, gate) => {
    const { app, client, prefix } = await setUp('TCP', { hold: 'Jobs' });
    app.signal();
    await app.saw('at hold');
    client.emit(`${prefix}.${pattern}`, 0);
    await app.saw(`at ${gate}`);
    app.open('hold');
    await app.waitForOutput('waiting for ServerTCP handlers');
    app.open(gate);
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, [`past ${gate}`, 'destroy']);
  },
);

it('a handler that outlives its custom transport makes the report not ok', async () => {
  const { env, prefix } = keyspace();
  const app = await fixture('microservice', { deliversWhileClosing: true }, { env });
  app.signal();
  await app.saw('at request');
  app.open('request');
  expect(faults(await app.waitForExit())).toMatchObject([
    { name: `${prefix}.slow`, error: { message: expect.stringContaining('outlived Broker') } },
  ]);
});

it('a custom transport gets a warning at boot, and closes only after a message from after Intake is answered', async () => {
  const app = await fixture('microservice', { hold: 'Jobs' }, { env: keyspace().env });
  app.signal();
  await app.saw('at hold');
  app.open('deliver');
  await app.saw('at request');
  app.open('hold');
  await app.waitForOutput('waiting for Broker handlers');
  app.open('request');
  const exit = await app.waitForExit();
  expectClean(exit);
  expectOrder(exit, ['replied', 'destroy', 'transport closed']);
  expect(exit.output).toMatch(/WARN.*Broker is a custom transport/);
});

describe('a hybrid app', () => {
  it('that never listens for HTTP drains without waiting for an init', async () => {
    const { app } = await setUp('TCP', { adapter: 'express', neverInit: true });
    expectClean(await app.stop());
  });

  it('goes on serving when one of its microservices is closed', async () => {
    const app = await fixture(
      'microservice',
      { adapter: 'express', closeConnected: true },
      { env: keyspace().env },
    );
    await app.saw('main ended');
    expect(said(app)).toContain('transport closed');
    expect(await call(app.url)).toMatchObject({ status: 404 });
  });
});
