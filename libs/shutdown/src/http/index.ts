import type { Server } from 'node:http';
import { Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import type { Host, Integration } from '../integrations/integration.js';
import { log } from '../lifecycle/log.js';
import type { NestApp } from '../lifecycle/nest-apps.js';
import { nextTurn } from '../lifecycle/system-clock.js';
import { watchExtraServers, type Fastify } from './fastify-servers.js';
import { Gate } from './gate.js';
import { trackHandlers, type RoutingAdapter } from './handlers.js';
import { Listener } from './listener.js';
import { Requests } from './requests.js';

interface Adapter extends RoutingAdapter {
  getType(): string;
  getInstance(): unknown;
  getHttpServer(): Server;
  initHttpServer(options: unknown): void;
  listen(...args: unknown[]): unknown;
}

interface HttpApp extends NestApp {
  readonly httpAdapter?: Adapter;
  readonly config: { getGlobalPrefix(): string };
}

/** No balancer learns anything in so few milliseconds. */
const LOOKS_LIKE_SECONDS = 60;

const requestsOf = new WeakMap<Host, Requests>();

export function inFlightRequests(host: Host): number {
  return requestsOf.get(host)?.size ?? 0;
}

/** Express and Fastify: readiness, the gate, requests in flight and the listener. */
export function http(host: Host): Integration {
  const { patches } = host;
  const requests = new Requests();
  const gate = new Gate(host, requests);
  const listeners: Listener[] = [];
  let httpApp: HttpApp | undefined;
  requestsOf.set(host, requests);

  const guard = (server: Server): void => void listeners.push(new Listener(server, gate, patches));

  function addDrains(): void {
    host.add({
      name: 'HTTP gate',
      priority: Phase.Intake,
      turn: Turn.BuiltIn,
      run: () => gate.close(),
    });
    host.add({
      name: 'HTTP requests',
      priority: Phase.Http,
      turn: Turn.BuiltIn,
      pending: () => requests.names(),
      run: () => requests.idle(),
    });
    host.add({
      name: 'HTTP listener',
      priority: Phase.Sockets,
      turn: Turn.After,
      run: async () => {
        // A request that has reached the machine gets its 503, not a reset.
        await nextTurn();
        listeners.forEach((listener) => listener.close());
      },
    });
  }

  return {
    meet(app) {
      const { httpAdapter: adapter } = app as HttpApp;
      if (!adapter) return;
      if (!httpApp) addDrains();
      httpApp = app as HttpApp;
      gate.learnPaths('');

      patches.wrap(adapter, 'initHttpServer', (initHttpServer) => (options) => {
        initHttpServer(options);
        guard(adapter.getHttpServer());
      });
      if (adapter.getType() === 'fastify')
        watchExtraServers(adapter.getInstance() as Fastify, guard);
      trackHandlers(adapter, requests, patches, gate);
      // After a signal during init, main.ts goes on to listen. It must never take traffic.
      patches.wrap(
        adapter,
        'listen',
        (listen) =>
          (...args) =>
            host.isEnding ? undefined : listen(...args),
      );
    },

    discover() {
      if (!httpApp) return;
      gate.learnPaths(httpApp.config.getGlobalPrefix());
      const { delayMs } = host.settings;
      if (delayMs > 0 && delayMs <= LOOKS_LIKE_SECONDS) {
        log.warn(
          `delayMs (${delayMs}) is in milliseconds. For ${delayMs} seconds, write ${delayMs * 1_000}.`,
        );
      }
      if (httpApp.appOptions?.return503OnClosing && delayMs > 0) {
        log.warn(
          'return503OnClosing refuses requests from the first instant, which defeats delayMs. ' +
            'Remove it: ShutdownModule sends 503 after the delay.',
        );
      }
    },

    stop: () => gate.discourageReuse(),
    listens: () => listeners.some((listener) => listener.isListening),
    beforeDispose: () => listeners.forEach((listener) => listener.destroySockets()),
    annotate(report) {
      if (httpApp) report.http = { ...gate.traffic };
    },
  };
}
