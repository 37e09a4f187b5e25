import type { Observable } from 'rxjs';
import { within } from '../../engine/clock.js';
import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import { log } from '../../support/log.js';
import type { AnyFunction } from '../../support/patches.js';
import { clock } from '../../support/clock.js';
import { trackMethods } from '../../nest/gateways.js';
import { WorkSet } from '../../engine/ledger.js';
import { CLOSE_CAP_MS, type Host, type Integration } from '../../contract/integration.js';
import { redisCloser, type RedisClient } from '../../support/redis-client.js';
import { ioServer, type IoServer } from './socket-io.js';
import type { SocketServer } from './socket-server.js';
import { wsServer, type WebSocketServer } from './ws.js';

/** Nest's public `WebSocketAdapter`. */
interface Adapter {
  create(port: number, options?: unknown): object;
  bindMessageHandlers(
    client: unknown,
    handlers: { message: unknown; callback: AnyFunction }[],
    transform: (result: unknown) => Observable<unknown>,
  ): unknown;
}

interface Config {
  setIoAdapter: (adapter: Adapter) => void;
}

const GATEWAY_METADATA = 'websockets:is_gateway';
const HANDLER_METADATA = 'websockets:message_mapping';
const CONNECTION_HOOKS = ['handleConnection', 'handleDisconnect'];

/** Nest gateways: running handlers finish, then this instance's clients are sent elsewhere. */
export function gateways(host: Host): Integration {
  const { patches } = host;
  const servers = new Map<object, SocketServer>();
  const adapters = new WeakSet<Adapter>();
  /** From an event's arrival, through its guards. */
  const events = new WorkSet();
  /** The gateways' own methods, which go on when an interceptor's stream or the client is gone. */
  const methods = new WorkSet();
  /** Replies on their way. One may be a subscription that never ends, so the wait is short. */
  const streams = new WorkSet();
  let isWatching = false;
  let isDispatching = true;
  let hasOwnPort = false;

  function adoptServer(server: object, port: number): void {
    if (servers.has(server)) return;
    hasOwnPort ||= port !== 0;
    if ('of' in server) servers.set(server, ioServer(server as IoServer, port !== 0, patches));
    else if ('handleUpgrade' in server)
      servers.set(server, wsServer(server as WebSocketServer, patches));
    else if (!('server' in server)) {
      log.warn(
        `${server.constructor.name} is neither Socket.io nor ws: Nest will close its clients.`,
      );
    }
  }

  function adoptAdapter(adapter: Adapter): void {
    if (adapters.has(adapter)) return;
    adapters.add(adapter);
    // Nest creates each server without a namespace first.
    patches.wrap(adapter, 'create', (create) => (port, options) => {
      const server = host.ports.addOpenedBy(() => create(port, options));
      adoptServer(server, port);
      return server;
    });
    patches.wrap(adapter, 'bindMessageHandlers', (bind) => (client, handlers, transform) => {
      const gated = handlers.map((handler) => ({
        ...handler,
        callback: (...args: unknown[]): unknown =>
          isDispatching
            ? events.during(
                { name: `event ${String(handler.message)}` },
                handler.callback(...args) as unknown,
              )
            : undefined,
      }));
      return bind(client, gated, (result) =>
        streams.whileSubscribed({ name: 'reply' }, transform(result)),
      );
    });
  }

  function trackGateways(): boolean {
    const isHandler = (method: AnyFunction, key: string): boolean =>
      CONNECTION_HOOKS.includes(key) || Reflect.hasMetadata(HANDLER_METADATA, method);
    const found = [...host.modules.values()]
      .flatMap(({ providers }) => [...providers.values()])
      .filter(({ metatype }) => metatype && Reflect.hasMetadata(GATEWAY_METADATA, metatype));
    for (const { instance } of found) trackMethods(instance as object, isHandler, methods, patches);
    return found.length > 0;
  }

  async function handlersDone(): Promise<void> {
    do {
      await events.idle();
      await methods.idle();
      await within(clock, CLOSE_CAP_MS, streams.idle());
    } while (methods.size > 0);
  }

  function addDrains(): void {
    const pending = (): string[] => (methods.size > 0 ? methods.names() : events.names());
    const dropClients = (): Promise<unknown> =>
      Promise.all([...servers.values()].map((server) => server.dropClients()));
    host.add({
      name: 'socket handshakes',
      priority: Phase.Intake,
      turn: Turn.BuiltIn,
      run: () => servers.forEach((server) => server.refuseHandshakes()),
    });
    host.add({
      name: 'socket handlers',
      priority: Phase.Sockets,
      turn: Turn.Before,
      pending,
      run: ({ signal }) => {
        isDispatching = false;
        // A handler that has overrun is not awaited a second time.
        signal.onabort = () => methods.values().forEach((work) => methods.delete(work));
        return handlersDone();
      },
    });
    host.add({
      name: 'socket clients',
      priority: Phase.Sockets,
      turn: Turn.BuiltIn,
      pending,
      run: () => dropClients().then(() => methods.idle()),
    });
    if (![...servers.values()].some((server) => server.redisClients)) return;
    const clients = (): RedisClient[] =>
      [...servers.values()].flatMap((server) => server.redisClients?.() ?? []);
    host.add(redisCloser('Socket.io pub/sub', clients));
  }

  return {
    meet(app) {
      if (isWatching) return;
      isWatching = true;
      const { applicationConfig } = app.container as { applicationConfig: Config };
      let isTracking = false;
      // Nest sets its default adapter, too, just before it binds the first gateway.
      patches.wrap(applicationConfig, 'setIoAdapter', (setIoAdapter) => (adapter) => {
        isTracking ||= trackGateways();
        adoptAdapter(adapter);
        setIoAdapter(adapter);
      });
    },
    discover() {
      if (servers.size > 0) addDrains();
    },
    listens: () => hasOwnPort,
  };
}
