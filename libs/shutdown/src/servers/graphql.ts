// All that this package knows of @nestjs/graphql and its drivers beyond their documented API.
// Tested with 13.4, on Apollo Server 5.5 and Mercurius 16.10.
import type { Context } from '../../../kit/src/contract/built-in.js';
import { warnMissing } from '../../../kit/src/log.js';
import { impersonate, type AnyFunction } from '../../../kit/src/patches.js';
import { trackResultForLibrary } from '../tracking/track-result.js';
import type { SocketServer } from './gateways/socket-server.js';
import { wsServer, type WebSocketServer } from './gateways/ws.js';
import type { Core, Server } from './server.js';

interface ResolversExplorer {
  readonly explore: unknown;
  readonly filterResolvers: unknown;
  /** Builds a resolver with its guards, pipes, interceptors and middleware. */
  createContextCallback(
    instance: object,
    prototype: unknown,
    wrapper: unknown,
    module: unknown,
    resolver: { methodName: string },
    ...rest: unknown[]
  ): AnyFunction;
}

interface SubscriptionService {
  readonly wss?: WebSocketServer;
  readonly subTransWs?: WebSocketServer;
}

interface Driver {
  readonly generateSchema: unknown;
  readonly mergeDefaultOptions: unknown;
  start(options: { subscriptions?: unknown; subscription?: unknown }): Promise<unknown>;
  /** On Apollo, once it has started. */
  readonly _subscriptionService?: SubscriptionService;
  /** On Mercurius: Fastify. */
  readonly instance?: FastifyScope;
}

interface FastifyScope {
  readonly websocketServer?: WebSocketServer;
  addHook(name: 'onRegister', hook: (scope: FastifyScope) => void): void;
}

/** Returns a function that lists the driver's WebSocket servers, once it has started. */
function watchSocketServers(driver: Driver, context: Context): () => WebSocketServer[] {
  const scopes: FastifyScope[] = [];
  const list = (): WebSocketServer[] => {
    const { wss, subTransWs } = driver._subscriptionService ?? {};
    const servers = new Set([wss, subTransWs, ...scopes.map((scope) => scope.websocketServer)]);
    return [...servers].filter((one) => one !== undefined);
  };
  context.wrap(driver, 'start', (start) => async (options) => {
    // Mercurius keeps its server in a plugin's own scope.
    if (options.subscription) driver.instance?.addHook('onRegister', (scope) => scopes.push(scope));
    await start(options);
    if ((options.subscriptions || options.subscription) && list().length === 0) {
      warnMissing(`The WebSocket server of ${driver.constructor.name}`);
    }
  });
  return list;
}

function drainGraphql(core: Core, context: Context, drivers: (() => WebSocketServer[])[]): void {
  const work = core.work.addGroup('work', { needsConnection: true });
  work.acceptsNewWork = true;
  let hasExplorer = false;
  context.each<ResolversExplorer>(
    { has: ['filterResolvers', 'explore', 'createContextCallback'] },
    (explorer) => {
      hasExplorer = true;
      context.wrap(explorer, 'createContextCallback', (create) => (...how) => {
        const resolve = create(...how);
        const unit = { name: `${how[0].constructor.name}.${how[4].methodName}` };
        return impersonate(resolve, function (this: unknown, ...args: unknown[]): unknown {
          return trackResultForLibrary<unknown>(work, unit, resolve.apply(this, args));
        });
      });
    },
  );
  if (!hasExplorer) warnMissing("@nestjs/graphql's ResolversExplorerService.createContextCallback");

  const servers = (): SocketServer[] =>
    drivers.flatMap((list) => list()).map((one) => wsServer(one, core));
  const dropAll = (): Promise<unknown> => {
    work.acceptsNewWork = false;
    return Promise.all(
      servers().flatMap((server) => server.connections().map((one) => server.drop(one))),
    );
  };
  core.add('intake', {
    name: 'GraphQL handshakes',
    run: () => servers().forEach((server) => server.refuseHandshakes()),
  });
  core.waits.add('work', work, { name: 'GraphQL resolvers' });
  core.waits.add('socketWork', work, {
    name: 'GraphQL operations',
    quiet: true,
    // Nothing says which client a resolver works for, so all are served until the last has answered.
    // Clients that keep asking may be endless, and show as the same resolvers again and again.
    async run(settled, { signal }) {
      const seen = new Set<string>();
      const endsAt = core.clock.now() + core.work.lingerMs;
      for (
        let names = core.work.pending(work);
        names.length > 0 && !signal.aborted;
        names = core.work.pending(work)
      ) {
        if (core.clock.now() >= endsAt && names.every((name) => seen.has(name)))
          return names.forEach((name) => core.summary.listUnfinished(name));
        names.forEach((name) => seen.add(name));
        await settled();
      }
    },
  });
  const closing = { timesItself: true, needsMs: () => 0 };
  core.add('dropSockets', {
    ...closing,
    name: 'GraphQL sockets',
    run: () => work.has('overdue') || dropAll(),
  });
  core.add('disconnect', { ...closing, name: 'GraphQL sockets', quiet: true, run: dropAll });
}

/** GraphQL on Apollo and Mercurius: resolvers are work, and sockets behave as gateways do. */
export const graphql: Server = {
  names: ['graphql'],
  create: (core) => ({
    bringsWork: () => false,
    setup(context) {
      if (core.disabled.has('graphql')) return;
      const drivers: (() => WebSocketServer[])[] = [];
      context.each<Driver>({ has: ['mergeDefaultOptions', 'generateSchema', 'start'] }, (driver) =>
        drivers.push(watchSocketServers(driver, context)),
      );
      if (drivers.length > 0) drainGraphql(core, context, drivers);
    },
  }),
};
