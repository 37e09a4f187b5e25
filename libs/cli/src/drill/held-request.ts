import type { Agent } from 'node:http';
import type { Socket } from 'node:net';
import { keepAliveAgent } from '../../../testing/src/request.js';

/** The blank line that ends a head, or the end of a body. */
const HELD_BYTES = 2;

/**
 * An agent for one request. It sends all but the last bytes until `release()`, so that the request
 * is in flight however fast its route is.
 */
export function holdingAgent(url: URL): { agent: Agent; release: () => void } {
  const agent = keepAliveAgent(url) as Agent & { createConnection(...args: unknown[]): Socket };
  const connect = agent.createConnection.bind(agent);
  let sendRest: (() => void) | undefined;
  agent.createConnection = (...args: unknown[]): Socket => {
    const socket = connect(...args);
    const write = socket.write.bind(socket);
    let held = Buffer.alloc(0);
    socket.write = (data: string | Uint8Array, ...rest: unknown[]): boolean => {
      const [encoding, done] = rest as [BufferEncoding | undefined, (() => void) | undefined];
      const all = Buffer.concat([
        held,
        typeof data === 'string' ? Buffer.from(data, encoding) : data,
      ]);
      held = all.subarray(-HELD_BYTES);
      return write(all.subarray(0, -HELD_BYTES), done);
    };
    sendRest = () => void (socket.writable && write(held));
    return socket;
  };
  return { agent, release: () => sendRest?.() };
}
