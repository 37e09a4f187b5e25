import { EventEmitter, on, once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { defer } from './cleanup';

/**
 * A TCP relay to a real server, which one app can see stop or freeze while other tests go on
 * using it. It notes all that each connection sent, its last bytes, and when they came. Once what a
 * connection has sent matches `holdAfter`, its replies wait for `release()`. If its client hangs up
 * first they are dropped.
 */
export async function relay(target: string, { lagMs = 0, holdAfter = undefined as RegExp } = {}) {
  const url = new URL(target);
  const { hostname, port } = url;
  const sockets = new Set<Socket>();
  const connections: { sent: string; lastBytes?: Buffer; lastAt?: number }[] = [];
  const traffic = new EventEmitter();
  const held = new Set<Socket>();
  let isFrozen = false;

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    sockets.add(client.on('error', () => undefined));
    if (isFrozen) return;
    const defaultPort = url.protocol.startsWith('redis') ? 6379 : 5432;
    const upstream = connect({ port: Number(port || defaultPort), host: hostname, noDelay: true });
    sockets.add(upstream.on('error', () => client.destroy()));
    const connection = { sent: '' };
    connections.push(connection);
    client.on('data', (lastBytes) =>
      Object.assign(connection, { lastBytes, lastAt: performance.now() }),
    );
    client.on('data', (bytes) => {
      connection.sent += String(bytes);
      if (holdAfter?.test(connection.sent)) held.add(upstream.pause());
      traffic.emit('data', bytes);
    });
    client.on('end', () => {
      if (!held.has(upstream)) return;
      client.destroy();
      traffic.emit('abandoned');
    });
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
  const allHeld = async () => {
    while (held.size === 0 || held.size < connections.length) await once(traffic, 'data');
  };
  /** Resolves when a client next hangs up on a held reply. */
  const abandoned = () => once(traffic, 'abandoned');
  const release = () => {
    holdAfter = undefined;
    held.forEach((upstream) => upstream.resume());
    held.clear();
  };
  return {
    url: url.href,
    connections,
    closed,
    heard,
    allHeld,
    abandoned,
    release,
    become: { stopped, frozen },
  };
}
