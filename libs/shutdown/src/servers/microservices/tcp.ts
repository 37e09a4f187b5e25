import type { Socket } from 'node:net';
import { NEVER, throwError } from 'rxjs';
import { nextTurn } from '../../support/clock.js';
import { isThenable } from '../../support/objects.js';
import { closeOrCut } from '../close-or-cut.js';
import type { MakePolicy } from './transport.js';

const REFUSAL = { status: 'error', statusCode: 503, message: 'The server is shutting down' };
/** Takes the place of a request's data. Only the packet shows whether its sender waits for a reply. */
const REFUSED = Symbol('refused');

/**
 * A connection carries many requests, so new ones are refused one by one, with an error reply.
 * An event has no reply to refuse it with, so it is handled for as long as the connection is open.
 */
export const tcpPolicy: MakePolicy = ({ deserializer }, { core }) => {
  const sockets = new Set<Socket>();
  let state: 'open' | 'refusing' | 'closing' = 'open';

  const mark = (packet: unknown): unknown =>
    (packet as { id?: unknown }).id === undefined
      ? packet
      : { ...(packet as object), data: REFUSED };
  if (deserializer) {
    core.patches.wrap(deserializer, 'deserialize', (read) => (...args: unknown[]) => {
      const packet: unknown = read(...args);
      if (state === 'open') return packet;
      return isThenable(packet) ? packet.then(mark) : mark(packet);
    });
  }

  return {
    listens: true,
    eventsNeedNoConnection: true,
    refusesRequests: true,
    stop: () => (state = 'refusing'),

    intercept(data, context) {
      const { socket } = (context as { getSocketRef(): { socket: Socket } }).getSocketRef();
      if (!sockets.has(socket) && !socket.destroyed) {
        sockets.add(socket.once('close', () => sockets.delete(socket)));
      }
      if (data !== REFUSED) return undefined;
      return Promise.resolve(state === 'closing' ? NEVER : throwError(() => REFUSAL));
    },

    // Nest destroys the sockets. With a client still sending, that resets them and loses replies.
    async beforeClose() {
      state = 'closing';
      await nextTurn();
      await closeOrCut(
        [...sockets],
        (socket) => socket.end(),
        (socket) => socket.destroy(),
      );
    },
  };
};
