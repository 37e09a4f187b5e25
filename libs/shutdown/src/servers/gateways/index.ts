import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import { onSocketAdapter, wrapGatewayMethods, type SocketAdapter } from '../../nest/gateways.js';
import { log } from '../../support/log.js';
import { isThenable } from '../../support/objects.js';
import type { AnyFunction } from '../../support/patches.js';
import { whileSubscribed } from '../observables.js';
import type { Core, Server, ServerHooks, WorkKind } from '../server.js';
import { Connections } from './connections.js';
import { closeRedisAdapters } from './redis-adapters.js';
import { ioServer, type IoServer } from './socket-io.js';
import type { SocketServer } from './socket-server.js';
import { wsServer, type WebSocketServer } from './ws.js';

const EVENT = 'event ';

function createGateways(core: Core): ServerHooks {
  const { patches, disabled } = core;
  const servers = new Map<object, SocketServer>();
  const adapters = new WeakSet<SocketAdapter>();
  const connections = new Connections();
  let work: WorkKind | undefined;
  let hasApp = false;
  let hasOwnPort = false;
  let unheard = 0;

  function adoptServer(server: object, port: number): void {
    if (servers.has(server)) return;
    if ('of' in server) {
      if (!disabled.has('socket.io')) servers.set(server, ioServer(server as IoServer, port !== 0));
    } else if ('handleUpgrade' in server) {
      if (!disabled.has('ws')) servers.set(server, wsServer(server as WebSocketServer, patches));
    } else if (!('server' in server)) {
      log.warn(
        `${server.constructor.name} is neither Socket.io nor ws: Nest will close its clients.`,
      );
    }
    hasOwnPort ||= port !== 0 && servers.has(server);
  }

  /** Counts `call` as work of the ledger, and as something that its client waits for. */
  function dispatch(name: string, client: unknown, call: () => unknown): unknown {
    const result = servers.size > 0 && work ? work.run({ name }, call) : call();
    if (!isThenable(result) || Object(client) !== client) return result;
    const connection = connections.of(client as object);
    return Promise.resolve(result).finally(connection.hold(connection.events));
  }

  /** The gateways' own methods go on when an interceptor's stream or the client is gone. */
  function trackMethod(method: AnyFunction, name: string): AnyFunction {
    const isGreeting = name.endsWith('.handleConnection');
    return function (this: unknown, ...args: unknown[]): unknown {
      return dispatch(name, isGreeting && args[0], (): unknown => method.apply(this, args));
    };
  }

  function adoptAdapter(adapter: SocketAdapter): void {
    if (adapters.has(adapter)) return;
    adapters.add(adapter);
    if (!work) wrapGatewayMethods(core.container, patches, trackMethod);
    work ??= core.addWork();
    // Nest creates each server without a namespace first.
    patches.wrap(adapter, 'create', (create) => (port, options) => {
      const server = core.ports.addOpenedBy(() => create(port, options));
      adoptServer(server, port);
      return server;
    });
    patches.wrap(adapter, 'bindMessageHandlers', (bind) => (client, handlers, transform) => {
      const connection = connections.of(client);
      const tracked = handlers.map((handler) => ({
        ...handler,
        callback: (...args: unknown[]): unknown =>
          connection.isHeard
            ? dispatch(EVENT + String(handler.message), client, (): unknown =>
                handler.callback(...args),
              )
            : void unheard++,
      }));
      return bind(client, tracked, (result) =>
        whileSubscribed(transform(result), () => connection.hold(connection.replies)),
      );
    });
  }

  function addDrains(work: WorkKind): void {
    const eachClient = (
      act: (server: SocketServer, client: object) => Promise<void>,
    ): Promise<unknown> =>
      Promise.all(
        [...servers.values()].flatMap((server) =>
          server.connections().map((one) => act(server, one)),
        ),
      );
    /** An event whose handler has begun would be named twice. */
    const pending = (): string[] => {
      const methods = work.pending().filter((name) => !name.startsWith(EVENT));
      return methods.length > 0 ? methods : work.pending();
    };
    core.add({
      name: 'socket handshakes',
      priority: Phase.Intake,
      turn: Turn.BuiltIn,
      run: () => servers.forEach((server) => server.refuseHandshakes()),
    });
    work.awaitIn({
      name: 'socket handlers',
      priority: Phase.Sockets,
      turn: Turn.Before,
      pending,
      async run(settled) {
        let settling: Promise<void> | undefined;
        const allDone = (): Promise<void> =>
          (settling ??= settled().finally(() => (settling = undefined)));
        await eachClient(async (server, client) => {
          await connections.release(client, allDone);
          await server.drop(client);
        });
        await settled();
      },
    });
    work.awaitIn({
      name: 'socket clients',
      priority: Phase.Sockets,
      turn: Turn.BuiltIn,
      pending,
      async run(settled) {
        await eachClient((server, client) => server.drop(client));
        servers.forEach((server) => server.close?.());
        if (unheard > 0)
          log.warn(`${unheard} socket event(s) came too late to be handled, and got no ack`);
        await settled();
      },
    });
  }

  return {
    onApp(app) {
      if (!hasApp) onSocketAdapter(app, patches, adoptAdapter);
      hasApp = true;
    },
    setup(context) {
      if (!work || servers.size === 0) return;
      addDrains(work);
      closeRedisAdapters(
        context,
        () => [...servers.keys()].filter((one) => 'of' in one) as IoServer[],
      );
    },
    bringsWork: () => servers.size > 0,
    listens: () => hasOwnPort,
  };
}

/** Nest gateways: each client is sent elsewhere as soon as its own handlers are done. */
export const gateways: Server = { names: ['socket.io', 'ws'], create: createGateways };
