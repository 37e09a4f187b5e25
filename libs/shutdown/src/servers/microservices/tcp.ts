import type { Socket } from 'node:net';
import { NEVER, throwError } from 'rxjs';
import { log } from '../../support/log.js';
import { CLOSE_CAP_MS, nextTurn } from '../../support/clock.js';
import { closeOrCut } from '../close-or-cut.js';
import type { TransportPolicy } from './transport.js';

const REFUSAL = { status: 'error', statusCode: 503, message: 'The server is shutting down' };

/** A connection carries many requests, so new ones are refused one by one, with an error reply. */
export function tcpPolicy(): TransportPolicy {
  const sockets = new Set<Socket>();
  let state: 'open' | 'refusing' | 'closing' = 'open';
  let droppedEvents = 0;

  return {
    listens: true,
    closeCapMs: 2 * CLOSE_CAP_MS,
    stopIntake: () => Promise.resolve((state = 'refusing')),

    intercept(context, isEvent) {
      const { socket } = (context as { getSocketRef(): { socket: Socket } }).getSocketRef();
      if (!sockets.has(socket) && !socket.destroyed) {
        sockets.add(socket.once('close', () => sockets.delete(socket)));
      }
      if (state === 'open') return undefined;
      if (!isEvent) return Promise.resolve(state === 'closing' ? NEVER : throwError(() => REFUSAL));
      droppedEvents++;
      return Promise.resolve();
    },

    // Nest destroys the sockets. With a client still sending, that resets them and loses replies.
    async close(closeTransport) {
      state = 'closing';
      await nextTurn();
      await closeOrCut(
        [...sockets],
        (socket) => socket.end(),
        (socket) => socket.destroy(),
      );
      if (droppedEvents > 0) {
        log.warn(`${droppedEvents} TCP events came after Intake and were dropped. Raise delayMs.`);
      }
      await closeTransport();
    },
  };
}
