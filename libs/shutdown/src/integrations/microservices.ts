import type { Socket } from 'node:net';
import { isObservable, throwError } from 'rxjs';
import { Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { log, warnMissingSeam } from '../lifecycle/log.js';
import type { AnyFunction } from '../lifecycle/patches.js';
import { WorkSet } from '../lifecycle/work-set.js';
import { CLOSE_CAP_MS, type Host, type Integration } from './integration.js';
import { closeRedis, type RedisClient } from './redis-client.js';

interface Transport {
  readonly transportId?: number | symbol;
  /** Protected, on the Redis transport. */
  readonly pubClient?: RedisClient;
  readonly subClient?: RedisClient & Record<'unsubscribe' | 'punsubscribe', () => Promise<unknown>>;
  addHandler?(pattern: unknown, handler: AnyFunction, isEvent?: boolean, extras?: unknown): void;
  listen(callback: unknown): unknown;
  close(): unknown;
}

interface TcpContext {
  getSocketRef(): { socket: Socket };
}

/** Values of Nest's `Transport`. */
const TCP = 0;
const REDIS = 1;
const GRPC = 4;
/** A broker's client may have offsets to commit and a group to leave. */
const BROKER_CLOSE_CAP_MS = 5_000;
const REFUSAL = { status: 'error', statusCode: 503, message: 'The server is shutting down' };

/** Nest microservices, standalone and hybrid: running handlers finish and reply, then it closes. */
export function microservices(host: Host): Integration {
  let listens = false;

  function adopt(transport: Transport): void {
    const { transportId: id } = transport;
    const label = transport.constructor.name;
    const running = new WorkSet();
    /** Messages that came after `Intake` and cannot be refused without losing them. */
    const late = new WorkSet();
    const replyingOn = new Set<Socket>();
    let isClosed = false;
    let dropped = 0;
    listens ||= id === TCP || id === GRPC;

    const track = (name: string, handler: AnyFunction, isEvent: boolean): AnyFunction =>
      // A proxy, since Nest chains the handlers of one event through their properties.
      new Proxy(handler, {
        apply(_handler, self, args: [unknown, TcpContext]) {
          if (isClosed && id === TCP) {
            if (isEvent) dropped++;
            return Promise.resolve(isEvent ? undefined : throwError(() => REFUSAL));
          }
          const set = isClosed ? late : running;
          const handling = Promise.resolve(handler.apply(self, args)).then((result: unknown) => {
            if (id === TCP && host.isStopping) replyingOn.add(args[1].getSocketRef().socket);
            return isObservable(result) ? set.whileSubscribed({ name }, result) : result;
          });
          return set.during({ name }, handling);
        },
      });

    host.patches.wrap(transport, 'addHandler', (add) => (pattern, handler, isEvent, extras) => {
      const name = typeof pattern === 'string' ? pattern : JSON.stringify(pattern);
      add(pattern, track(name, handler, isEvent ?? false), isEvent, extras);
    });
    // After a signal during init, main.ts goes on to listen. It must never take a message.
    host.patches.wrap(
      transport,
      'listen',
      (listen) => (done) => (host.isEnding ? undefined : listen(done)),
    );

    host.add({
      name: `${label} intake`,
      priority: Phase.Intake,
      turn: Turn.BuiltIn,
      run: () => {
        isClosed = true;
        // Every instance hears a Redis message, so a refusal would race another's real reply.
        if (id !== REDIS) return;
        transport.subClient?.unsubscribe().catch(() => undefined);
        transport.subClient?.punsubscribe().catch(() => undefined);
      },
    });
    host.add({
      name: `${label} handlers`,
      priority: Phase.Jobs,
      turn: Turn.BuiltIn,
      pending: () => [...running.names(), ...late.names()],
      run: async () => {
        await running.idle();
        if (id === REDIS) await late.idle();
        await Promise.all([...replyingOn].map(flushed));
      },
    });
    host.add({
      name: `${label} close`,
      priority: Phase.Sockets,
      turn: Turn.BuiltIn,
      timeoutMs: id === REDIS ? CLOSE_CAP_MS : BROKER_CLOSE_CAP_MS,
      pending: () => late.names(),
      run: async ({ signal }) => {
        if (dropped > 0)
          log.warn(`${label} dropped ${dropped} events that came after Intake. Raise delayMs.`);
        await close(transport, signal);
        await late.idle();
      },
    });
  }

  async function close(transport: Transport, signal: AbortSignal): Promise<void> {
    const closeTransport = transport.close.bind(transport);
    // Nest's dispose would close it a second time.
    host.patches.set(transport, 'close', () => undefined);
    const clients =
      transport.transportId === REDIS ? [transport.pubClient, transport.subClient] : [];
    // Some versions of Nest leave quit() unawaited, and its rejection unhandled.
    const quitting = clients.flatMap((client) => {
      if (!client) return [];
      const closed = closeRedis(client, signal);
      host.patches.set(client, 'quit', () => closed);
      return closed;
    });
    await Promise.all([closeTransport(), ...quitting]);
  }

  return {
    meet(app) {
      if (!('setIsTerminated' in app)) return;
      const { serverInstance, server } = app as { serverInstance?: Transport; server?: Transport };
      const transport = serverInstance ?? server;
      if (transport) adopt(transport);
      else warnMissingSeam('NestMicroservice.serverInstance');
    },
    listens: () => listens,
  };
}

/** Closing a TCP transport destroys its sockets, and a large reply with them. */
function flushed(socket: Socket): Promise<unknown> {
  return new Promise((done) => (socket.writable ? socket.write('', done) : done(undefined)));
}
