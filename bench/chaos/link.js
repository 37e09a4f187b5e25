// @ts-check
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * The way from one app to a shared server. Through it, that app alone sees the server stop or
 * freeze, while other apps and the judge go on using it.
 *
 * @param {string} target
 */
export async function openLink(target) {
  const url = new URL(target);
  const to = {
    host: url.hostname,
    port: Number(url.port || (url.protocol === 'redis:' ? 6379 : 5432)),
  };
  /** @type {Set<import('node:net').Socket>} */
  const sockets = new Set();
  /** @type {Promise<unknown>[]} */
  const upstreamsClosed = [];
  let isFrozen = false;
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    sockets.add(client.on('error', () => undefined));
    if (isFrozen) return;
    const upstream = connect({ ...to, noDelay: true }).on('error', () => client.destroy());
    upstreamsClosed.push(new Promise((resolve) => upstream.once('close', resolve)));
    // What was passed on may still be carried out, and the server hangs up only after that.
    client.once('close', () => upstream.unpipe().resume().end());
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.host = `127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`;

  function stop() {
    server.close();
    sockets.forEach((socket) => socket.destroy());
    return Promise.all(upstreamsClosed);
  }
  function freeze() {
    isFrozen = true;
    sockets.forEach((socket) => socket.unpipe().pause());
  }
  return { url: url.href, stop, freeze };
}
