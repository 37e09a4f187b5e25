import { once } from 'node:events';
import { connect } from 'node:net';
import { Queue } from 'bullmq';

const CONNECTIONS = 16;
const REQUEST = Buffer.from('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');

/** Keep-alive requests, each sent when the last is answered, up to a count or a time. */
export async function hammer(port, { count = 2_000_000, forMs = 300_000 }) {
  const endsAt = performance.now() + forMs;
  const connections = Array.from({ length: CONNECTIONS }, () => {
    const socket = connect({ port, host: '127.0.0.1', noDelay: true });
    const send = () =>
      count-- > 0 && performance.now() < endsAt ? socket.write(REQUEST) : socket.end();
    socket.on('connect', send).on('data', (chunk) => chunk.includes('hello') && send());
    return once(socket, 'close');
  });
  await Promise.all(connections);
}

export const openQueue = (name, prefix) =>
  new Queue(name, { prefix, connection: { url: process.env.REDIS_URL } });

export async function addNoOps(queue, count) {
  const batch = Array.from({ length: 1_000 }, () => ({
    name: 'nothing',
    data: {},
    opts: { removeOnComplete: true },
  }));
  for (let added = 0; added < count; added += batch.length) await queue.addBulk(batch);
}
