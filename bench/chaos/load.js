// @ts-check
// The steady traffic of one restart, which goes on across the signal.
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { io } from 'socket.io-client';

const SEND_EVERY_MS = 30;
/** These ask for the sample's liveness route without a pause, so some connect just as the port closes. */
const PROBING_CLIENTS = 6;
const MAX_PROBES = 5_000;

/**
 * @typedef {object} Answers
 * @property {string[]} answered The items whose answer came whole.
 * @property {number[]} purchases The ids of the sample's own orders that were answered.
 * @property {string[]} errors The requests that got a status of 400 or more.
 */

/**
 * Sends each kind of work in turn, on old and new connections. Returns a function that stops, and
 * resolves to the answers.
 *
 * @param {string} url
 */
export function startLoad(url) {
  const socket = io(url, { transports: ['websocket'], forceNew: true, reconnection: false });
  const kept = new Agent({ keepAlive: true });
  /** @type {Answers} */
  const answers = { answered: [], purchases: [], errors: [] };
  let isStopped = false;

  /** @type {(method: string, path: string, turn: number, json?: string) => Promise<string>} */
  const send = (method, path, turn, json) =>
    new Promise((resolve, reject) => {
      const headers = json ? { 'content-type': 'application/json' } : {};
      request(url + path, { method, headers, agent: turn % 2 === 0 && kept }, (answer) => {
        if (Number(answer.statusCode) >= 400) answers.errors.push(`${method} ${path}`);
        resolve(text(answer));
      })
        .on('error', reject)
        .end(json);
    });

  /** @param {number} id */
  async function ask(id) {
    const kind = ['order', 'stream', 'socket', 'purchase'][id % 4];
    const turn = Math.floor(id / 4);
    if (kind === 'purchase') {
      const order = JSON.parse(await send('POST', '/orders', turn, '{"item":"tea"}'));
      if (order.id) answers.purchases.push(order.id);
      return;
    }
    const answer = await (kind === 'socket'
      ? socket.connected && socket.emitWithAck('work', id)
      : send('POST', `/${kind}/${id}`, turn));
    if (/whole/.test(answer)) answers.answered.push(`${kind}-${id}`);
  }

  /** @param {number} client */
  async function probe(client) {
    for (let count = 0; !isStopped && count < MAX_PROBES; count++)
      await send('GET', '/livez', client);
  }

  // A request that meets no server is not judged. One that has begun is, by the app's notes.
  const ignore = () => undefined;
  const asked = Array.from({ length: PROBING_CLIENTS }, (_, client) => probe(client).catch(ignore));
  let sent = 0;
  const timer = setInterval(() => asked.push(ask(sent++).catch(ignore)), SEND_EVERY_MS);
  return async () => {
    isStopped = true;
    clearInterval(timer);
    if (socket.connected) await new Promise((resolve) => socket.once('disconnect', resolve));
    socket.close();
    await Promise.all(asked);
    kept.destroy();
    return answers;
  };
}
