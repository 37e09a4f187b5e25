// All that this package knows of @nestjs/graphql and its drivers beyond their documented API.
import type { Context } from '../contract/built-in.js';
import { Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { warnMissing } from '../support/log.js';
import { impersonate, type AnyFunction } from '../support/patches.js';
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
  const work = core.addWork();
  let hasExplorer = false;
  context.each<ResolversExplorer>(
    { has: ['filterResolvers', 'explore', 'createContextCallback'] },
    (explorer) => {
      hasExplorer = true;
      context.wrap(explorer, 'createContextCallback', (create) => (...how) => {
        const resolve = create(...how);
        const unit = { name: `${how[0].constructor.name}.${how[4].methodName}` };
        return impersonate(resolve, function (this: unknown, ...args: unknown[]): unknown {
          return work.run(unit, (): unknown => resolve.apply(this, args));
        });
      });
    },
  );
  if (!hasExplorer) warnMissing("@nestjs/graphql's ResolversExplorerService.createContextCallback");

  const servers = (): SocketServer[] =>
    drivers.flatMap((list) => list()).map((one) => wsServer(one, core.patches));
  core.add({
    name: 'GraphQL handshakes',
    priority: Phase.Intake,
    turn: Turn.BuiltIn,
    run: () => servers().forEach((server) => server.refuseHandshakes()),
  });
  work.awaitIn({ name: 'GraphQL resolvers', priority: Phase.Jobs, turn: Turn.BuiltIn });
  // Nothing says which client a resolver works for, so all are heard until the last one has answered.
  work.awaitIn({
    name: 'GraphQL operations',
    priority: Phase.Sockets,
    turn: Turn.Before,
    quiet: true,
  });
  core.add({
    name: 'GraphQL sockets',
    priority: Phase.Sockets,
    turn: Turn.BuiltIn,
    run: () =>
      Promise.all(
        servers().flatMap((server) => server.connections().map((one) => server.drop(one))),
      ),
  });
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
