import { GOODBYE_MS } from '../../../../kit/src/limits.js';
import { namesOf, type Unit, type WorkGroup } from '../../engine/work.js';
import {
  gatewaysOf,
  onSocketAdapter,
  wrapGatewayMethods,
  type SocketAdapter,
} from '../../nest/gateways.js';
import { log } from '../../../../kit/src/log.js';
import { isThenable } from '../../../../kit/src/objects.js';
import { Patches, type AnyFunction } from '../../../../kit/src/patches.js';
import { trackResult } from '../../tracking/track-result.js';
import { wrapMethod } from '../../tracking/wrapper.js';
import { whileSubscribed } from '../observables.js';
import type { Core, Server, ServerHooks } from '../server.js';
import { Connections } from './connections.js';
import { closeRedisAdapters } from './redis-adapters.js';
import { forgetAcksOnDisconnect, ioServer, type IoServer } from './socket-io.js';
import type { SocketServer } from './socket-server.js';
import { wsServer, type WebSocketServer } from './ws.js';

/** The gateways of an app that has a socket adapter. */
class DrainedGateways {
  readonly servers = new Map<object, SocketServer>();
  hasOwnPort = false;
  private readonly connections = new Connections();
  private readonly whileBinding = new Patches();
  private readonly work: WorkGroup;
  private readonly providers;
  private isRefusing = false;

  constructor(private readonly core: Core) {
    this.work = core.work.addGroup('socket handler', { needsConnection: true });
    this.work.acceptsNewWork = true;
    this.providers = gatewaysOf(core.container);
    for (const gateway of this.providers)
      wrapGatewayMethods(gateway, this.whileBinding, (method, name) =>
        this.trackMethod(method, name),
      );
    core.patches.onRestore(() => this.whileBinding.restore());
  }

  adoptAdapter(adapter: SocketAdapter): void {
    const { patches, ports, settings } = this.core;
    const isPortNeeded = (): boolean =>
      !this.isRefusing || (settings.lateRequests === '503' && !ports.isShared);
    // Nest creates each server without a namespace first.
    patches.wrap(adapter, 'create', (create) => (port, options) => {
      const server = ports.addOpenedBy(() => create(port, options), isPortNeeded);
      this.adoptServer(server, port);
      return server;
    });
    patches.wrap(adapter, 'bindMessageHandlers', (bind) => (client, handlers, transform) => {
      const connection = this.connections.of(client);
      if (this.servers.size > 0) forgetAcksOnDisconnect(client);
      let unit: Unit = { name: 'an event' };
      const tracked = handlers.map((handler) => ({
        ...handler,
        callback: (...args: unknown[]): unknown => {
          unit = { name: `event ${String(handler.message)}`, hasParts: true, isVague: true };
          if (!connection.isHeard) return this.core.summary.listUnfinished(unit.name);
          const result: unknown = handler.callback(...args);
          if (this.servers.size === 0 || !isThenable(result)) return result;
          // The client may outlive its connection, and must not keep this promise from being garbage.
          connection.events.trackUntil(unit, result).subject = undefined;
          this.work.trackUntil(unit, result);
          return result;
        },
      }));
      // An adapter passes each callback's result straight to this.
      return bind(client, tracked, (result) => {
        if (this.servers.size === 0) return transform(result);
        const event = unit;
        return whileSubscribed(transform(result), () => {
          const entries = [connection.replies.begin(event), this.work.begin(event, 'open-ended')];
          return { end: () => entries.forEach((entry) => entry.end()) };
        });
      });
    });
  }

  /** Nest has bound the handlers by now. */
  setup(): void {
    this.whileBinding.restore();
    if (this.servers.size === 0) return;
    const { core, work } = this;
    const saysGoodbye = core.hooks.runEarly('gatewayHooks', this.providers);
    core.add('intake', {
      name: 'socket handshakes',
      run: () => {
        this.isRefusing = true;
        this.servers.forEach((server) => server.refuseHandshakes());
        return core.ports.releaseUnneeded();
      },
    });
    // Clients that stay for a goodbye are served for as long as anything else in `socketWork` runs.
    if (saysGoodbye) core.waits.add('socketWork', work, { name: 'socket handlers', quiet: true });
    core.waits.add(saysGoodbye ? 'lastEvents' : 'socketWork', work, {
      name: 'socket handlers',
      run: (settled, { signal }) => this.releaseClients(settled, signal, !saysGoodbye),
    });
    core.add('closePorts', {
      name: 'socket ports',
      quiet: true,
      timesItself: true,
      needsMs: () => 0,
      run: () => core.ports.releaseUnneeded(),
    });
    core.add('dropSockets', this.closing('socket clients', true));
    core.add('disconnect', { ...this.closing('last socket clients', false), quiet: true });
  }

  private async releaseClients(
    settled: () => Promise<void>,
    timeUp: AbortSignal,
    drops: boolean,
  ): Promise<void> {
    const { core, work } = this;
    const endsAt = core.clock.now() + core.work.lingerMs;
    // A new event ends a wait early, and must not cut another client's Observable short.
    const settleAll = async (): Promise<void> => {
      const { arrivals } = work;
      await settled();
      if (arrivals !== work.arrivals && core.clock.now() < endsAt && !timeUp.aborted)
        await settleAll();
    };
    let settling: Promise<void> | undefined;
    const allDone = (): Promise<void> =>
      (settling ??= settleAll().finally(() => (settling = undefined)));
    await this.eachClient(async (server, client) => {
      await this.connections.release(client, allDone);
      if (drops && !timeUp.aborted) await this.drop(server, client);
    });
    work.acceptsNewWork = false;
    await settled();
  }

  /** A client whose handler has overrun keeps its connection, until the second of these. */
  private closing(name: string, sparesBusy: boolean): Parameters<Core['add']>[1] {
    const { core, work, connections } = this;
    const hasClients = (): boolean =>
      [...this.servers.values()].some((server) => server.connections().length > 0);
    return {
      name,
      timesItself: true,
      needsMs: () => (hasClients() && (sparesBusy || work.has('overdue')) ? GOODBYE_MS : 0),
      run: async ({ budgetMs }) => {
        const keepsBusy = sparesBusy && work.has('overdue');
        work.acceptsNewWork = false;
        await this.eachClient(async (server, client) => {
          connections.of(client).isHeard = false;
          if (!keepsBusy || !connections.of(client).isBusy) await this.drop(server, client);
        });
        if (!keepsBusy) this.servers.forEach((server) => server.close?.());
        // For `handleDisconnect`. The next wait for all work names one that is still running.
        await core.wait(core.work.waitFor(work), {
          ms: Math.min(budgetMs, GOODBYE_MS),
          silent: true,
        });
      },
    };
  }

  private eachClient(
    act: (server: SocketServer, client: object) => Promise<void>,
  ): Promise<unknown> {
    return Promise.all(
      [...this.servers.values()].flatMap((server) =>
        server.connections().map((one) => act(server, one)),
      ),
    );
  }

  private drop(server: SocketServer, client: object): Promise<void> {
    const { events, replies } = this.connections.of(client);
    // With a handler still running, it is a fault and is named as that.
    if (events.entries.size === 0)
      namesOf(replies.entries).forEach((name) => this.core.summary.listUnfinished(name));
    for (const entry of [...replies.entries]) entry.end();
    return server.drop(client);
  }

  private adoptServer(server: object, port: number): void {
    const { servers, core } = this;
    if (servers.has(server)) return;
    if ('of' in server) {
      if (!core.disabled.has('socket.io'))
        servers.set(server, ioServer(server as IoServer, port !== 0, core));
    } else if ('handleUpgrade' in server) {
      if (!core.disabled.has('ws')) servers.set(server, wsServer(server as WebSocketServer, core));
    } else if (!('server' in server)) {
      log.warn(
        `${server.constructor.name} is neither Socket.io nor ws: Nest will close its clients.`,
      );
    }
    this.hasOwnPort ||= port !== 0 && servers.has(server);
  }

  /** The gateways' own methods go on when an interceptor's stream or the client is gone. */
  private trackMethod(method: AnyFunction, name: string): AnyFunction {
    const unit = { name };
    const isGreeting = name.endsWith('.handleConnection');
    return wrapMethod(method, (result, isNewPromise, _self, [client]) => {
      if (this.servers.size === 0) return result;
      const tracked = trackResult(this.work, unit, result, isNewPromise);
      if (!isGreeting || !isThenable(tracked) || Object(client) !== client) return tracked;
      return trackResult(
        this.connections.of(client as object).events,
        unit,
        Promise.resolve(tracked),
        true,
      );
    });
  }
}

function createGateways(core: Core): ServerHooks {
  const adapters = new WeakSet<SocketAdapter>();
  let drained: DrainedGateways | undefined;
  let hasApp = false;
  const servers = (): object[] => [...(drained?.servers.keys() ?? [])];
  return {
    onApp(app) {
      if (hasApp) return;
      hasApp = true;
      onSocketAdapter(app, core.patches, (adapter) => {
        if (!adapters.has(adapter)) (drained ??= new DrainedGateways(core)).adoptAdapter(adapter);
        adapters.add(adapter);
      });
    },
    setup(context) {
      drained?.setup();
      if (servers().length > 0)
        closeRedisAdapters(context, () => servers().filter((one) => 'of' in one) as IoServer[]);
    },
    bringsWork: () => servers().length > 0,
    listens: () => drained?.hasOwnPort ?? false,
  };
}

/** Nest gateways: each client is sent elsewhere as soon as its own handlers are done. */
export const gateways: Server = { names: ['socket.io', 'ws'], create: createGateways };
