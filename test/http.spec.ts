import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, constants } from 'node:http2';
import { Duplex } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import {
  ADAPTERS,
  expectClean,
  expectOrder,
  faults,
  fixture,
  hasVersion,
  said,
  type Fixture,
} from './support/apps';
import { defer } from './support/cleanup';
import { call, keepAlive, open, rawSocket } from './support/http';
import { createPem } from './support/tls';
import { relay } from './support/relay';
import { keyspace } from './support/stores';

const sha256 = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

/** Signals, and lets the work at a gate go on only once the shutdown is past the intake. */
async function signalThenOpen(app: Fixture, gate: string) {
  await app.saw(`at ${gate}`);
  app.signal();
  await app.saw('after Intake');
  app.open(gate);
}

/** At that address, a running request finishes and a new connection is refused; the exit is clean. */
async function expectDrainsAt(app: Fixture, url: string) {
  const response = call(`${url}/slow/a`);
  await app.saw('at a');
  app.signal();
  await app.saw('after Intake');
  await expect(call(`${url}/hello`)).rejects.toThrow('ECONNREFUSED');
  app.open('a');
  expect(await response).toMatchObject({ status: 200, body: 'done a' });
  expectClean(await app.waitForExit());
}

describe.each(ADAPTERS)('HTTP on %s', (adapter) => {
  const start = (config = {}) => fixture('http', { adapter, ...config });

  it('fails readiness at once, and serves through the delay', async () => {
    const app = await start({
      options: { graceMs: 600_000, delayMs: 300_000, readinessPath: 'readyz/' },
    });
    expect(await call(`${app.url}/readyz?probe=1`)).toMatchObject({
      status: 200,
      headers: { connection: 'keep-alive' },
    });
    app.signal();
    await app.saw('stopping');
    expect(await call(`${app.url}/readyz`)).toMatchObject({ status: 503 });
    expect(await call(`${app.url}/readyz`, { method: 'HEAD' })).toMatchObject({
      status: 503,
      body: '',
    });
    expect(await call(`${app.url}/hello`)).toMatchObject({
      status: 200,
      body: 'in flight: 1',
      headers: { connection: 'close' },
    });
  });

  it('answers readiness whatever the prefix and the guards', async () => {
    const app = await start({
      prefix: 'api',
      denyAll: true,
      options: { readinessPath: '/readyz' },
    });
    expect(await call(`${app.url}/api/hello`)).toMatchObject({ status: 403 });
    expect(await call(`${app.url}/readyz`)).toMatchObject({ status: 200 });
  });

  it('after the delay, refuses all but exempt paths until jobs are done, and says to raise delayMs', async () => {
    const app = await start({
      hold: 'Jobs',
      prefix: 'api',
      options: { delayMs: 200, exemptPaths: ['/livez'] },
    });
    app.signal();
    await app.saw('at hold');
    const refused = await call(`${app.url}/api/upload`, { json: { padding: 'x'.repeat(8 << 20) } });
    expect(refused).toMatchObject({
      status: 503,
      headers: { 'retry-after': '1', 'cache-control': 'no-store', connection: 'close' },
    });
    expect(JSON.parse(refused.body)).toEqual({
      statusCode: 503,
      error: 'Service Unavailable',
      message: 'The server is shutting down',
    });
    expect(await call(`${app.url}/api/livez`)).toMatchObject({ status: 200, body: 'in flight: 0' });
    app.open('hold');

    const exit = await app.waitForExit();
    expectClean(exit);
    expect(exit.report.http.refused).toBe(1);
    expect(exit.report.http.lastRequestAfterMs).toBeGreaterThanOrEqual(199);
    expect(exit.output).toMatch(/WARN.*Shutdown complete.*Raise delayMs \(now 200\)/);
  });

  it('closes its port at Intake, and serves a connection that is open, during the hooks too', async () => {
    const app = await start({ slowHook: true });
    const agent = keepAlive();
    await call(`${app.url}/hello`, { agent });
    app.signal();
    await app.saw('at hook');
    await expect(call(`${app.url}/hello`)).rejects.toThrow('ECONNREFUSED');
    const late = call(`${app.url}/slow/a`, { agent });
    await app.saw('at a');
    app.open('hook');
    await app.saw('past hook');
    app.open('a');
    expect(await late).toMatchObject({ body: 'done a', headers: { connection: 'close' } });
    expectClean(await app.waitForExit());
  });

  it('finishes a running request before any hook, and ends other connections without a reset', async () => {
    const app = await start();
    const idle = await rawSocket(app.port);
    idle.write('GET /hello HTTP/1.1\r\nHost: a\r\n\r\n');
    await once(idle, 'data');
    const silent = await rawSocket(app.port);
    const ends = [idle, silent].map((socket) => once(socket.resume(), 'close'));

    const response = call(`${app.url}/slow/a`, { agent: keepAlive() });
    await signalThenOpen(app, 'a');
    expect(await response).toMatchObject({
      status: 200,
      body: 'done a',
      headers: { connection: 'close' },
    });
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['past a', 'after Http', 'destroy']);
    expect(await Promise.all(ends)).toEqual([[false], [false]]);
    expect(exit.report.http).toEqual({ refused: 0, lastRequestAfterMs: null });
    expect(exit.output).not.toContain('Raise delayMs');
  });

  it.each([
    ['inherited', 'handler'],
    ['scoped', 'handler'],
    ['intercepted', 'handler'],
    ['guarded', 'guard'],
    ['piped/1', 'pipe'],
    ['middleware', 'middleware'],
    ['async-use', 'middleware'],
    ['callback-use', 'middleware'],
    ['filtered', 'filter'],
    ...(adapter === 'fastify' ? [['hook', 'middleware']] : []),
  ])('awaits /%s after its client has hung up', async (path, gate) => {
    const app = await start({ hook: path === 'hook' });
    const { request } = open(`${app.url}/${path}`);
    request.end();
    await app.saw(`at ${gate}`);
    request.destroy();
    expect(await call(`${app.url}/hello`)).toMatchObject({ body: 'in flight: 2' });
    await signalThenOpen(app, gate);
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['past handler', 'after Http']);
  });

  it('answers pipelined requests, and is not held by those of a client that left', async () => {
    const app = await start();
    const [staying, leaving] = [await rawSocket(app.port), await rawSocket(app.port)];
    const get = (id: string) => `GET /slow/${id} HTTP/1.1\r\nHost: a\r\n\r\n`;
    staying.write(get('a') + get('b'));
    leaving.write(get('c') + get('d'));
    await Promise.all([app.saw('at b'), app.saw('at d')]);
    leaving.destroy();
    await signalThenOpen(app, 'a');
    for (const gate of 'bcd') app.open(gate);
    expect(await text(staying)).toMatch(/done a[^]*done b/);
    expectClean(await app.waitForExit());
  });

  it('does not handle a request that is pipelined behind the last answer, and lists it', async () => {
    const app = await start({ hold: 'Intake' });
    const socket = await rawSocket(app.port);
    app.signal();
    await app.saw('at hold');
    socket.write(['a', 'b'].map((id) => `GET /slow/${id} HTTP/1.1\r\nHost: a\r\n\r\n`).join(''));
    await app.saw('at a');
    ['hold', 'a', 'b'].forEach(app.open);
    expect(await text(socket)).toMatch(/connection: close[^]*done a$/i);
    const exit = await app.waitForExit();
    expect(said(exit)).not.toContain('at b');
    expect(exit.report.unfinished.items).toEqual([
      'a GET request that came too late to be handled',
    ]);
  });

  it.each([false, true])(
    'serves a connection whose first request comes after the port has closed (TLS: %s)',
    async (isTls) => {
      const app = await start(isTls ? { pem: createPem() } : {});
      const socket = await rawSocket(app.port);
      app.signal();
      await app.saw('after Intake');
      const client = isTls ? connectTls({ socket, rejectUnauthorized: false }) : socket;
      client.write('GET /slow/a HTTP/1.1\r\nHost: a\r\n\r\n');
      await app.waitForOutput(/waiting for HTTP requests \(GET \/slow/);
      app.open('a');
      expect(await text(client)).toMatch(/done a$/);
      expectClean(await app.waitForExit());
    },
  );

  it('carries a slow upload and a slow download byte for byte', async () => {
    const app = await start();
    const bytes = randomBytes(2 << 20);
    const upload = open(`${app.url}/upload`, {
      method: 'POST',
      headers: { 'content-type': 'application/octet-stream' },
    });
    upload.request.write(bytes.subarray(0, 1 << 20));
    const download = open(`${app.url}/download`);
    download.request.end();
    await Promise.all([app.saw('uploading'), download.response]);
    app.signal();
    await app.saw('after Intake');

    upload.request.end(bytes.subarray(1 << 20));
    expect(await text(await upload.response)).toBe(sha256(bytes));
    expect(sha256(await buffer(await download.response))).toBe(
      sha256(Buffer.alloc(32 << 20, 'download')),
    );
    expectClean(await app.waitForExit());
  });

  it("names an overrunning request by its route's pattern alone", async () => {
    const app = await start({ options: { phases: { http: { timeoutMs: 200 } } } });
    open(`${app.url}/slow/s3cret?key=s3cret`).request.end();
    await app.saw('at s3cret');
    const exit = await app.stop();
    expect(faults(exit)).toMatchObject([
      { name: 'HTTP requests', pending: { count: 1, items: ['GET /slow/:id'] } },
    ]);
    expect(JSON.stringify(exit.report)).not.toContain('s3cret');
  });

  it.each(['list', 'function', 'continue', 'option'])(
    'lets a browser read the 503 only from an origin that CORS allows (%s)',
    async (cors) => {
      const [allowed, other] = ['https://shop.example', 'https://other.example'];
      const appOptions = cors === 'option' ? { cors: { origin: [allowed] } } : {};
      const app = await start({ cors, appOptions, hold: 'Jobs', options: { lateRequests: '503' } });
      app.signal();
      await app.saw('at hold');
      const ask = async (origin: string, method: string) => {
        const headers = {
          origin,
          'access-control-request-method': 'POST',
          'content-type': 'application/json',
        };
        const answer = await call(`${app.url}/upload`, { method, headers });
        return [answer.status, answer.headers['access-control-allow-origin']];
      };
      expect((await ask(allowed, 'OPTIONS')).join()).toMatch(new RegExp(`^20[04],${allowed}$`));
      expect(await ask(allowed, 'POST')).toEqual([503, allowed]);
      expect(await ask(other, 'POST')).toEqual([503, undefined]);
      app.open('hold');
      const exit = await app.waitForExit();
      expectClean(exit);
      expect(exit.report.http.refused).toBe(2);
      expect(said(exit)).not.toContain('middleware ran');
    },
  );

  it('awaits a running request on a signal, whatever forceCloseConnections says', async () => {
    const app = await start({ appOptions: { forceCloseConnections: true } });
    await expectDrainsAt(app, app.url);
  });

  it('drains HTTPS, with a connection that never began its handshake', async () => {
    const app = await start({ pem: createPem() });
    const url = app.url.replace('http', 'https');
    await rawSocket(app.port);
    await expectDrainsAt(app, url);
  });
});

describe('Fastify', () => {
  function http2Session(url: string, options = {}) {
    const session = connect(url, options).on('error', () => undefined);
    defer(() => session.destroy());
    return session;
  }

  it('drains HTTP/2, with an idle session and an event stream open', async () => {
    const app = await fixture('http', {
      adapter: 'fastify',
      http2: true,
      options: { streamGraceMs: 0, lateRequests: '503' },
    });
    const session = () => http2Session(app.url);
    await text(session().request({ ':path': '/hello' }));
    const busy = session();
    const goaway = once(busy, 'goaway');
    const slow = text(busy.request({ ':path': '/slow/a' }));
    // In older versions of Nest, @Sse sets a header that HTTP/2 forbids.
    const events = busy.request({
      ':path': hasVersion('@nestjs/core', '12.1') ? '/events' : '/hello',
    });
    await Promise.all([once(events, 'readable'), app.saw('at a')]);
    app.signal();
    const streamed = text(events);
    await Promise.all([goaway, app.saw('after Intake')]);

    const [headers] = await once(session().request({ ':path': '/hello' }).resume(), 'response');
    expect(headers[':status']).toBe(503);
    app.open('a');
    expect(await slow).toBe('done a');
    await streamed;
    expectClean(await app.waitForExit());
  });

  it.each(['cancels', 'disconnects'])('forgets an HTTP/2 request whose client %s', async (how) => {
    const app = await fixture('http', { adapter: 'fastify', http2: true });
    const [leaving, staying] = [http2Session(app.url), http2Session(app.url)];
    const stream = leaving.request({ ':path': '/slow/a' }).on('error', () => undefined);
    await app.saw('at a');
    if (how === 'cancels') stream.close(constants.NGHTTP2_CANCEL);
    else leaving.destroy();
    await once(stream.resume(), 'close');
    const inFlight = () => text(staying.request({ ':path': '/hello' }));
    expect(await inFlight()).toBe('in flight: 2');
    app.open('a');
    await app.saw('past a');
    expect(await inFlight()).toBe('in flight: 1');
    expectClean(await app.stop());
  });

  it('stays until an HTTP/2 client on a slow link has its whole download', async () => {
    const app = await fixture('http', { adapter: 'fastify', http2: true });
    const socket = await rawSocket(app.port);
    // Each chunk waits for its turn, so the kernel still holds much when the server has sent all.
    const slowLink = new Duplex({
      read: () => undefined,
      write: (bytes, _encoding, done) => socket.write(bytes, () => done()),
      final: (done) => socket.end(done),
    });
    socket.on('close', () => slowLink.push(null));
    socket.on('data', (bytes) => {
      slowLink.push(bytes);
      setTimeout(() => socket.resume(), 3);
      socket.pause();
    });
    const session = http2Session(app.url, {
      createConnection: () => slowLink,
      settings: { initialWindowSize: 4 << 20 },
    });
    session.on('connect', () => session.setLocalWindowSize(4 << 20));
    const download = session.request({ ':path': '/download' });
    await once(download, 'response');
    app.signal();
    expect((await buffer(download)).length).toBe(32 << 20);
    expectClean(await app.waitForExit());
  });

  it('gates the second server that it opens for localhost', async () => {
    const app = await fixture('http', {
      adapter: 'fastify',
      host: 'localhost',
      options: { readinessPath: '/readyz' },
    });
    const second = `http://127.0.0.2:${app.port}`;
    expect(await call(`${second}/readyz`)).toMatchObject({ status: 200 });
    await expectDrainsAt(app, second);
  });
});

it('warns once of each setting that defeats the delay or hides a route', async () => {
  const options = { delayMs: 5, readinessPath: '/hello' };
  const app = await fixture('http', {
    adapter: 'express',
    appOptions: { return503OnClosing: true },
    options,
  });
  expect(app.output.match(/WARN \[Shutdown\].*/g)).toEqual([
    expect.stringContaining("hides the app's own route /hello"),
    expect.stringContaining('For 5 seconds, write 5000'),
    expect.stringMatching(/return503OnClosing.*defeats delayMs/),
  ]);
});

it("a throttler's storage serves the last request, and quits a client that it was given", async () => {
  const redis = await relay(process.env.REDIS_URL);
  const app = await fixture(
    'throttler',
    { adapter: 'express' },
    { env: { ...keyspace().env, REDIS_URL: redis.url } },
  );
  const response = call(app.url);
  await signalThenOpen(app, 'guard');
  expect(await response).toMatchObject({ status: 200, headers: { 'x-ratelimit-remaining': '9' } });
  expectClean(await app.waitForExit());
  await redis.closed();
  expect(redis.connections.map(({ lastBytes }) => String(lastBytes))).toEqual([
    expect.stringMatching(/quit/i),
  ]);
});
