import { randomUUID } from 'node:crypto';
import { EventEmitter, on, once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { createScratch, removeKeys } from '../../scripts/scratch.js';
import { defer } from './cleanup';

/** The message by which a PostgreSQL client says goodbye. */
export const TERMINATE = Buffer.from('X\0\0\0\x04');

export function redis() {
  const client = new Redis(process.env.REDIS_URL);
  defer(() => client.quit());
  return client;
}

function queuesOf(prefix: string) {
  const queues = new Map<string, Queue>();
  defer(() => Promise.all([...queues.values()].map((queue) => queue.close())));
  return (name: string) => {
    if (!queues.has(name))
      queues.set(name, new Queue(name, { prefix, connection: { url: process.env.REDIS_URL } }));
    return queues.get(name);
  };
}

/** A Redis key prefix for one test. */
export function keyspace() {
  const prefix = `drain_${randomUUID().slice(0, 8)}`;
  defer(() => removeKeys(prefix));
  return { prefix, env: { REDIS_PREFIX: prefix }, queue: queuesOf(prefix) };
}

/** A database and a key prefix for one test. */
export async function stores() {
  const scratch = await createScratch();
  defer(() => scratch.remove());
  return { ...scratch, queue: queuesOf(scratch.name) };
}

/** The names of the events in a queue's stream, such as `stalled` and `failed`. */
export async function queueEvents(queue: Queue) {
  const entries = await redis().xrange(queue.toKey('events'), '-', '+');
  return entries.map(([, fields]) => fields[1]);
}

/**
 * A TCP relay to a real server, which one app can see stop or freeze while other tests go on
 * using it. It notes each connection's last bytes and when they came.
 */
export async function relay(target: string, { lagMs = 0 } = {}) {
  const url = new URL(target);
  const { hostname, port } = url;
  const sockets = new Set<Socket>();
  const connections: { lastBytes?: Buffer; lastAt?: number }[] = [];
  const traffic = new EventEmitter();
  let isFrozen = false;

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    sockets.add(client.on('error', () => undefined));
    if (isFrozen) return;
    const defaultPort = url.protocol.startsWith('redis') ? 6379 : 5432;
    const upstream = connect({ port: Number(port || defaultPort), host: hostname, noDelay: true });
    sockets.add(upstream.on('error', () => client.destroy()));
    const connection = {};
    connections.push(connection);
    client.on('data', (lastBytes) =>
      Object.assign(connection, { lastBytes, lastAt: performance.now() }),
    );
    client.on('data', (bytes) => traffic.emit('data', bytes));
    client.on('close', () => upstream.end());
    const lag = new Transform({
      transform: (bytes, _encoding, done) => setTimeout(done, lagMs, null, bytes),
    });
    client.pipe(upstream);
    (lagMs ? upstream.pipe(lag) : upstream).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.host = `127.0.0.1:${(server.address() as { port: number }).port}`;

  const stopped = () => {
    server.close();
    sockets.forEach((socket) => socket.destroy());
  };
  const frozen = () => {
    isFrozen = true;
    sockets.forEach((socket) => socket.unpipe().pause());
  };
  defer(stopped);
  /** Resolves when all that the clients sent has been seen. */
  const closed = () => once(server.close(), 'close');
  const heard = async (pattern: RegExp) => {
    for await (const [bytes] of on(traffic, 'data')) if (pattern.test(String(bytes))) return;
  };
  return { url: url.href, connections, closed, heard, become: { stopped, frozen } };
}

/** For clients that take no URL. */
export function redisOptions(url: string) {
  const { hostname: host, port, username, password } = new URL(url);
  return { host, port: Number(port || 6379), username, password };
}
