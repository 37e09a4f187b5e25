import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { defer } from './cleanup';

export function keepAlive() {
  const agent = new http.Agent({ keepAlive: true });
  defer(() => agent.destroy());
  return agent;
}

export function open(url: string, options: https.RequestOptions = {}) {
  const client = url.startsWith('https') ? https : http;
  const headers = { connection: 'keep-alive', ...options.headers };
  const request = client.request(url, {
    agent: false,
    rejectUnauthorized: false,
    ...options,
    headers,
  });
  const response = once(request, 'response').then(([message]) => message as http.IncomingMessage);
  response.catch(() => undefined);
  request.on('error', () => undefined);
  return { request, response };
}

export async function call(
  url: string,
  { json = undefined, ...options }: https.RequestOptions & { json?: object } = {},
) {
  const post = json && { method: 'POST', headers: { 'content-type': 'application/json' } };
  const { request, response } = open(url, { ...post, ...options });
  request.end(json && JSON.stringify(json));
  const message = await response;
  return {
    status: message.statusCode,
    headers: message.headers,
    body: String(await buffer(message)),
  };
}

/** Opens an event stream, and resolves at its first event. `whole` fails if it is cut. */
export async function eventStream(url: string, options: https.RequestOptions = {}) {
  const { request, response } = open(url, options);
  request.end();
  const message = (await response).setEncoding('utf8');
  let received = '';
  const events = () => [...received.matchAll(/^data: (.*)\n\n/gm)].map(([, data]) => data);
  message.on('data', (chunk) => (received += chunk));
  const whole = once(message, 'end').then(events);
  whole.catch(() => undefined);
  while (events().length === 0) await once(message, 'data');
  return { message, events, whole };
}

/** Asks again and again, in several lanes, until `end` settles. Resolves to the outcomes. */
export async function traffic(url: string, agent: http.Agent | false, end: Promise<unknown>) {
  let isOver = false;
  const outcomes: string[] = [];
  const lane = async () => {
    // Stock Nest can exit with a connection that the primary has dealt it, and that is never answered.
    for (let count = 0; !isOver && count < 20_000; count++) {
      const headers = { connection: agent ? 'keep-alive' : 'close' };
      outcomes.push(
        await call(url, { agent, headers, signal: AbortSignal.timeout(10_000) }).then(
          ({ status }) => String(status),
          ({ code }) => code,
        ),
      );
      await setTimeout(5);
    }
  };
  await Promise.all([end.finally(() => (isOver = true)), lane(), lane(), lane(), lane()]);
  return new Set(outcomes);
}

export async function rawSocket(port: number) {
  const socket = connect(port, '127.0.0.1').on('error', () => undefined);
  defer(() => socket.destroy());
  await once(socket, 'connect');
  return socket;
}

/** A loopback server that keeps what it is sent, as Sentry or a collector would. */
export async function sink(status: number | 'never' = 200, lagMs = 0) {
  const bodies: string[] = [];
  const server = http.createServer(async (request, response) => {
    const bytes = await buffer(request).catch(() => '');
    bodies.push(String(bytes && request.headers['content-encoding'] ? gunzipSync(bytes) : bytes));
    if (lagMs) await setTimeout(lagMs);
    if (status !== 'never') response.writeHead(status).end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as { port: number }).port}`;
  /** The messages of the errors that Sentry was sent. */
  const errors = () =>
    bodies
      .flatMap((body) => body.split('\n'))
      .flatMap((line) => (line ? (JSON.parse(line).exception?.values.at(-1).value ?? []) : []));
  return { bodies, errors, url: `http://${host}`, dsn: `http://key@${host}/1` };
}
