import type { Socket } from 'node:net';
import { NEVER, throwError } from 'rxjs';
import { nextTurn } from '../../support/clock.js';
import { closeOrCut } from '../close-or-cut.js';
import type { MakePolicy } from './transport.js';

const REFUSAL = { status: 'error', statusCode: 503, message: 'The server is shutting down' };

/**
 * A connection carries many requests, so new ones are refused one by one, with an error reply.
 * An event has no reply to refuse it with, so it is handled for as long as the connection is open.
 */
export const tcpPolicy: MakePolicy = () => {
  const sockets = new Set<Socket>();
  let state: 'open' | 'refusing' | 'closing' = 'open';

  return {
    listens: true,
    eventsNeedNoConnection: true,
    stop: () => (state = 'refusing'),

    intercept(context, isEvent) {
      const { socket } = (context as { getSocketRef(): { socket: Socket } }).getSocketRef();
      if (!sockets.has(socket) && !socket.destroyed) {
        sockets.add(socket.once('close', () => sockets.delete(socket)));
      }
      if (state === 'open' || isEvent) return undefined;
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
