import type { Server, Socket } from 'node:net';
import type { Clock } from '../../../kit/src/clock.js';
import { Patches, type AnyFunction } from '../../../kit/src/patches.js';

/** A port that is never quiet closes after this. */
const MAX_BACKLOG_MS = 1_000;
/** No connection is likely to have arrived during a turn of the event loop that is shorter than this. */
const SHORT_TURN_MS = 0.5;

/**
 * The kernel resets the connections that wait for a port when it closes, and no proxy sends those
 * again. So this calls `close` after a short turn that has brought none. Node accepts one in each
 * turn, and a busy app would never catch up, so they are handed to their server only afterwards.
 */
export async function closeAfterBacklog(
  servers: readonly Server[],
  clock: Clock,
  close: () => void,
): Promise<void> {
  const endsAt = clock.now() + MAX_BACKLOG_MS;
  const accepted: [Server, Socket][] = [];
  const patches = new Patches();
  for (const server of servers) {
    patches.set(server, 'pauseOnConnect', true);
    patches.wrap(
      server,
      'emit',
      (emit: AnyFunction) =>
        (event: string | symbol, ...args: unknown[]): boolean => {
          if (event !== 'connection') return emit(event, ...args) as boolean;
          return accepted.push([server, args[0] as Socket]) > 0;
        },
    );
  }
  // The first turn may have polled already.
  await clock.nextTurn();
  for (let isQuiet = false; !isQuiet && clock.now() < endsAt;) {
    const [before, startedAt] = [accepted.length, clock.now()];
    await clock.nextTurn();
    isQuiet = accepted.length === before && clock.now() - startedAt < SHORT_TURN_MS;
  }
  close();
  patches.restore();
  for (const [server, socket] of accepted) {
    server.emit('connection', socket);
    socket.resume();
  }
  // One turn starts to read them, and the next brings their requests.
  if (accepted.length > 0) await clock.nextTurn().then(() => clock.nextTurn());
}
