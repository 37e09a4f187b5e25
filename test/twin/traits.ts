// The outside of the twin test's traits. test/fixtures/twin/traits.ts has the app side of those that need one.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { buffer, text } from 'node:stream/consumers';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import { firstValueFrom } from 'rxjs';
import type { sqsQueue } from '../../libs/integrations/sqs/queue.driver';
import { said, type Fixture } from '../support/apps';
import { defer } from '../support/cleanup';
import { call, eventStream, keepAlive, open } from '../support/http';
import { connected } from '../support/sockets';
import { redis, type stores } from '../support/stores';

export interface World {
  app: Fixture;
  scratch: Awaited<ReturnType<typeof stores>>;
  sqs: Awaited<ReturnType<typeof sqsQueue>>;
  ports: { tcpPort: number; adminPort: number; webhookPort: number };
  /** Resolves just after the signal has been sent. */
  stopping: Promise<void>;
}

/** Sets its work going. What that resolves to is called after the exit, and lists what was delivered or stored. */
export type Trait = (world: World) => Promise<() => Promise<unknown[]> | unknown[]>;

/** Starts listening at once, so that a failure is not unhandled. */
export function outcome(result: Promise<unknown>) {
  const settled = result.then(
    (value) => [value].flat(),
    () => [],
  );
  // The app is gone by then, so what has not come never will.
  return () => Promise.race([settled, sleep(200, [])]);
}

const answerOf = (url: string, options = {}) =>
  call(url, options).then(({ status, body }) => (status < 300 ? body : []));
export const says =
  (line: string) =>
  async ({ app }: World) =>
  () =>
    said(app).filter((one) => one === line);
const leavesBehind =
  (path: string, name: string): Trait =>
  async (world) => {
    await call(`${world.app.url}/${path}`);
    await world.app.saw(`began ${name}`);
    return says(`sent ${name}`)(world);
  };

/** `name` is that of its route, its work and its table. */
export const transactionIn =
  (name: string): Trait =>
  async ({ app, scratch }) => {
    await scratch.sql(`CREATE TABLE ${name} (value text)`);
    await call(`${app.url}/${name}`);
    await app.saw(`began ${name}`);
    return async () => (await scratch.sql(`SELECT value FROM ${name}`)).map(({ value }) => value);
  };

async function runningRequest(app: Fixture, name: string, url = app.url) {
  const answer = outcome(answerOf(`${url}/${name}`));
  await app.saw(`began ${name}`);
  return answer;
}

export const TRAITS: Record<string, Trait> = {
  request: ({ app }) => runningRequest(app, 'request'),

  async 'request whose client has left'(world) {
    const { request } = open(`${world.app.url}/left`);
    request.end();
    await world.app.saw('began left');
    request.destroy();
    return says('saved left')(world);
  },

  async download({ app, stopping }) {
    const { request, response } = open(`${app.url}/download`);
    request.end();
    const message = await response;
    return outcome(
      stopping
        .then(() => buffer(message.on('error', () => undefined)))
        .then(({ length }) => length),
    );
  },

  async 'streamed answer'({ app }) {
    const answer = outcome(answerOf(`${app.url}/answer`, { method: 'POST' }));
    await app.saw('began answer');
    return answer;
  },

  'finite event stream': async ({ app }) => (await eventStream(`${app.url}/finite`)).events,

  'event stream that a hook ends': async ({ app }) => (await eventStream(`${app.url}/feed`)).events,

  async 'socket handler'({ app }) {
    const acks = [];
    for (const transport of ['websocket', 'polling']) {
      const client = await connected(app.url, { transports: [transport], reconnection: false });
      client.emit('ask', transport, (answer) => acks.push(answer));
      await app.saw(`began ${transport}`);
    }
    return () => acks;
  },

  async "gateway's goodbye"({ app }) {
    const heard = [];
    (await connected(app.url, { transports: ['websocket'], reconnection: false })).on(
      'goodbye',
      () => heard.push('goodbye'),
    );
    return () => heard;
  },

  'hook that sleeps': says('slept'),

  'hooks that write to Redis':
    async ({ scratch }) =>
    () =>
      redis().smembers(`${scratch.name}:hooks`),

  async 'hooks that write to PostgreSQL'({ scratch }) {
    await scratch.sql('CREATE TABLE rows (value text)');
    return async () => (await scratch.sql('SELECT value FROM rows')).map(({ value }) => value);
  },

  async 'hook that publishes'({ scratch }) {
    const [heard, subscriber] = [[], redis()];
    await subscriber.on('message', () => heard.push('left')).subscribe(`${scratch.name}.left`);
    return () => subscriber.ping().then(() => heard);
  },

  async 'own TCP service'({ app, scratch, ports }) {
    const client = ClientProxyFactory.create({
      transport: Transport.TCP,
      options: { host: '127.0.0.1', port: ports.tcpPort },
    });
    defer(() => client.close());
    const message = outcome(firstValueFrom(client.send(`${scratch.name}.tcp.slow`, 0)));
    await app.saw('began tcp message');
    const request = await runningRequest(app, 'tcp');
    return async () => [...(await message()), ...(await request())];
  },

  'call that nothing awaits': leavesBehind('mail', 'mail'),
  'event listener': leavesBehind('order', 'receipt'),
  'guard that redirects': async ({ app }) => {
    const { status } = await call(`${app.url}/login`);
    return () => [status];
  },

  async 'handler behind a timeout'(world) {
    await call(`${world.app.url}/timed`);
    return says('saved timed')(world);
  },

  async 'request whose head is still arriving'({ app, stopping }) {
    const socket = connect(app.port, '127.0.0.1');
    defer(() => socket.destroy());
    const answer = outcome(text(socket).then((all) => (all.includes('200 OK') ? 'answered' : [])));
    await new Promise((written) =>
      socket.write('GET /hello HTTP/1.1\r\nhost: app\r\nconnection: close\r\n', written),
    );
    // The app has read it by the time it answers a later request.
    await call(`${app.url}/hello`);
    void stopping.then(() => sleep(100)).then(() => socket.writable && socket.write('\r\n'));
    return answer;
  },

  'transaction under a patient close': transactionIn('transfer'),

  async 'consumer loop on BRPOP'(world) {
    await redis().lpush(`${world.scratch.name}:list`, 'item');
    await world.app.saw('began item');
    return says('sent item')(world);
  },

  async 'BullMQ job'({ app, scratch }) {
    const job = await scratch.queue('twin').add('job', {});
    await app.saw('began job');
    return async () => ((await job.isCompleted()) ? ['completed'] : []);
  },

  async 'webhook that nothing awaits'(world) {
    const { app, ports, stopping } = world;
    const server = createServer(
      (_request, response) => void stopping.then(() => sleep(200)).then(() => response.end()),
    );
    defer(() => server.close().closeAllConnections());
    await once(server.listen(ports.webhookPort, '127.0.0.1'), 'listening');
    await Promise.all([once(server, 'request'), call(`${app.url}/webhook`)]);
    return says('sent webhook')(world);
  },

  'spans that a listener flushes': says('exported span'),
  'rxjs retry that nothing awaits': leavesBehind('retry', 'retry'),
  'request that is sent as a store closes': says('sent late'),
  'timer that a hook starts': says('debounced'),
  'flush at beforeExit': says('flushed at beforeExit'),
  'signal listener': says('flushed by the listener'),
  'listener that closes the app': says('flushed after the close'),
  'second app': ({ app, ports }) =>
    runningRequest(app, 'admin', `http://127.0.0.1:${ports.adminPort}`),

  /**
   * Such a proxy sends a request to another instance if it was refused, or if an idle connection
   * closed under it. It passes any answer on, and any other error.
   */
  async 'retrying proxy'({ app, stopping }) {
    const agent = keepAlive();
    await call(`${app.url}/hello`, { agent });
    const late = (options: object, retried: string[]) =>
      stopping
        .then(() => sleep(60))
        .then(() =>
          answerOf(`${app.url}/hello`, options).catch(({ code }) =>
            retried.includes(code) ? 'hello' : [],
          ),
        );
    return outcome(
      Promise.all([
        late({ agent }, ['ECONNREFUSED', 'ECONNRESET']),
        late({}, ['ECONNREFUSED']),
      ]).then((answers) =>
        answers.flatMap((one, index) => (one === 'hello' ? `hello ${index}` : [])),
      ),
    );
  },

  /** A balancer that does not retry goes on sending while Terminus sleeps. */
  Terminus: async ({ app, stopping }) =>
    outcome(stopping.then(() => sleep(300)).then(() => answerOf(`${app.url}/hello`))),
};
