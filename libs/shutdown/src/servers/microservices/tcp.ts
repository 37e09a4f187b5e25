import type { Socket } from 'node:net';
import { NEVER } from 'rxjs';
import { WorkGroup } from '../../engine/work.js';
import { isThenable } from '../../../../kit/src/objects.js';
import { closeOrCut } from '../close-or-cut.js';
import { whileSubscribed } from '../observables.js';
import type { MakePolicy } from './transport.js';

/** Marks a request's data. Only the packet shows whether its sender waits for a reply. */
class Request {
  constructor(readonly data: unknown) {}
}

/**
 * Like an HTTP port: it stops accepting, and what open connections bring is served. Each connection
 * ends once its own handlers have answered, so that its client moves to another instance.
 */
export const tcpPolicy: MakePolicy = ({ deserializer }, { core }) => {
  const { clock, wait, summary } = core;
  const connections = new Map<Socket, WorkGroup>();
  /** Those that were never idle, and so would never end. */
  const unheard = new WeakSet<Socket>();
  let state: 'open' | 'leaving' | 'closing' = 'open';

  const mark = (packet: unknown): unknown => {
    const { id, data } = packet as { id?: unknown; data: unknown };
    return id === undefined ? packet : { ...(packet as object), data: new Request(data) };
  };
  if (deserializer) {
    core.patches.wrap(deserializer, 'deserialize', (read) => (...args: unknown[]) => {
      const packet: unknown = read(...args);
      if (state === 'open') return packet;
      return isThenable(packet) ? packet.then(mark) : mark(packet);
    });
  }

  function handlersOf(socket: Socket): WorkGroup {
    const known = connections.get(socket);
    if (known) return known;
    const handlers = new WorkGroup();
    if (!socket.destroyed)
      connections.set(
        socket.once('close', () => connections.delete(socket)),
        handlers,
      );
    handlers.watch(() => {
      // Nest sends a reply just after its stream has ended.
      if (state !== 'open')
        void clock.nextTurn().then(() => handlers.entries.size === 0 && socket.end());
    });
    return handlers;
  }

  return {
    listens: true,
    eventsNeedNoConnection: true,
    keepsComing: () => true,
    stop: () => (state = 'leaving'),
    dropRequests(of) {
      if (of === 'all') state = 'closing';
      connections.forEach((handlers, socket) => handlers.entries.size > 0 && unheard.add(socket));
    },

    async around(args, unit, handle) {
      const { socket } = (args.at(-1) as { getSocketRef(): { socket: Socket } }).getSocketRef();
      const handlers = handlersOf(socket);
      if (args[0] instanceof Request) {
        // It could get no answer. Its sender hears that the connection closed, and may try again.
        if (state === 'closing' || unheard.has(socket) || socket.writableEnded) {
          summary.listUnfinished(unit.name);
          return NEVER;
        }
        args[0] = args[0].data;
      }
      const handling = handle();
      handlers.trackUntil(unit, handling);
      return whileSubscribed(await handling, () => handlers.begin(unit));
    },

    // Nest destroys the sockets. With a client still sending, that resets them and loses replies.
    async beforeClose() {
      await clock.nextTurn();
      await Promise.all(
        [...connections.keys()].map((socket) =>
          closeOrCut(
            wait,
            socket,
            () => socket.end(),
            () => socket.destroy(),
          ),
        ),
      );
    },
  };
};
