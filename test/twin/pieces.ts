// The outside of a composed piece of work: how it is started, and where its result shows.
// test/fixtures/twin/pieces.ts has the app side.
import { once } from 'node:events';
import { connect } from 'node:http2';
import { createServer, type AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import { firstValueFrom } from 'rxjs';
import { WebSocket } from 'ws';
import { said } from '../support/apps';
import { defer } from '../support/cleanup';
import { call } from '../support/http';
import { connected } from '../support/sockets';
import { redis } from '../support/stores';
import type { Piece, Plan } from './plan';
import { outcome, type World } from './traits';

const ANY_CERTIFICATE = { rejectUnauthorized: false };

async function get(url: string, path: string, { surroundings }: Plan) {
  if (!surroundings.includes('HTTP/2')) return (await call(url + path)).body;
  const session = connect(url, ANY_CERTIFICATE).on('error', () => undefined);
  defer(() => session.destroy());
  return text(session.request({ ':path': path })).finally(() => session.close());
}

export async function plainWebSocket(url: string) {
  const socket = new WebSocket(`${url}/plain`, ANY_CERTIFICATE).on('error', () => undefined);
  defer(() => socket.terminate());
  await once(socket, 'open');
  return socket;
}

/** Resolves to a function that lists the answers, for after the exit. */
type Starter = (
  id: string,
  world: World,
  plan: Plan,
) => Promise<() => Promise<unknown[]> | unknown[]>;

const unanswered = () => [];
const byGate: Starter = async (id, { app }) => {
  app.open(id);
  return unanswered;
};

export const STARTERS: Record<Piece['starter'], Starter> = {
  request: async (id, { app }, plan) => outcome(get(app.url, `/${id}`, plan)),
  'request that has answered': (id, { app }, plan) =>
    get(app.url, `/${id}`, plan).then(() => unanswered),

  async job(id, { scratch }) {
    const job = await scratch.queue(id).add(id, {});
    return async () => ((await job.isCompleted()) ? [id] : []);
  },

  async message(id, { ports }) {
    const options = { host: '127.0.0.1', port: ports.tcpPort };
    const client = ClientProxyFactory.create({ transport: Transport.TCP, options });
    defer(() => client.close());
    return outcome(firstValueFrom(client.send(id, 0)));
  },

  async socket(id, { app }) {
    const options = { ...ANY_CERTIFICATE, transports: ['websocket'], reconnection: false };
    return outcome((await connected(app.url, options)).emitWithAck(id));
  },

  async 'plain WebSocket'(id, { app }) {
    const socket = await plainWebSocket(app.url);
    socket.send(id);
    return outcome(once(socket, 'message').then(([data]) => String(data)));
  },

  timer: byGate,
  interval: byGate,
  'loop from the boot': byGate,
  // The shutdown starts these two.
  hook: async () => unanswered,
  'signal listener': async () => unanswered,
};

/** The server of a client that the module does not know. It keeps each line, and confirms it. */
export async function lineServer() {
  const lines: string[] = [];
  const server = createServer((socket) => {
    defer(() => socket.destroy());
    createInterface(socket)
      .on('error', () => undefined)
      .on('line', (line) => lines.push(line) && socket.write(`${line}\n`));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(() => server.close());
  return { lines, port: (server.address() as AddressInfo).port };
}

/** The id of each piece, once for each result that it has left anywhere. */
export async function results({ app, scratch }: World, lines: string[]) {
  return [
    ...(await scratch.sql('SELECT id FROM pieces')).map(({ id }) => id),
    ...(await redis().lrange(`${scratch.name}:pieces`, 0, -1)),
    ...lines,
    ...said(app).flatMap((line) => /^result of (.*)/.exec(line)?.[1] ?? []),
  ];
}
