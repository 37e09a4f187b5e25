import type { Server } from 'node:http';
import { giveUpAfter } from '../../engine/budget.js';
import { within } from '../../engine/clock.js';
import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import type { Host, Integration } from '../../contract/integration.js';
import { log } from '../../support/log.js';
import type { NestApp } from '../../nest/apps.js';
import { clock, nextTurn, sleep } from '../../support/clock.js';
import type { CorsAdapter } from './cors.js';
import { EventStreams } from './event-streams.js';
import { extraServers } from './fastify.js';
import { Gate } from './admission.js';
import { trackHandlers, type RoutingAdapter } from './handlers.js';
import { Listener } from './listener.js';
import { Requests } from './requests.js';

interface Adapter extends RoutingAdapter, CorsAdapter {
  getType(): string;
  getInstance(): { initialConfig?: { forceCloseConnections?: unknown } };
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

/** On a shared port, how long a kept-alive connection gets to bring its next request. */
const LINGER_MS = 500;
/** The primary of a cluster goes on dealing connections until it has heard that a worker left. */
const LEAVE_MS = 100;

const countsOf = new WeakMap<Host, () => number>();

export function inFlightRequests(host: Host): number {
  return countsOf.get(host)?.() ?? 0;
}

/** Express and Fastify: readiness, the gate, requests in flight and the listener. */
export function http(host: Host): Integration {
  const { patches, ports } = host;
  const requests = new Requests();
  const streams = new EventStreams();
  const gate = new Gate(host, requests, streams);
  const listeners = new Map<Server, Listener>();
  const allListeners = (): Listener[] => [...listeners.values()];
  let httpApp: HttpApp | undefined;
  let intakeAt = 0;
  /** Whether running requests are cut with Nest's dispose, in place of being awaited. */
  let isForced = false;
  countsOf.set(host, () => requests.size + streams.size);

  function guard(server: Server): void {
    if (!listeners.has(server)) listeners.set(server, new Listener(server, gate, patches));
    ports.add(server);
  }

  function stopIntake(): void {
    intakeAt = clock.now();
    if (!ports.isShared) gate.close();
    if (host.isDeploy) return;
    streams.endAll();
    isForced =
      httpApp?.appOptions?.forceCloseConnections === true ||
      httpApp?.httpAdapter?.getInstance().initialConfig?.forceCloseConnections === true;
  }

  /**
   * New connections go to the other processes by now. A request on an old one is served, not
   * refused, and its answer closes that connection. Closing it unasked could reset such a request.
   */
  async function leaveSharedPort(): Promise<void> {
    allListeners().forEach(({ sessions }) => sessions.goAway());
    await sleep(LEAVE_MS);
    do {
      await requests.idle();
      await within(clock, LINGER_MS, Promise.all(allListeners().map((one) => one.disconnected())));
    } while (requests.size > 0);
    allListeners().forEach((listener) => listener.closeIdleConnections());
  }

  function addDrains(): void {
    host.deadlineSignal.addEventListener('abort', () => streams.endAll());
    host.add({ name: 'HTTP gate', priority: Phase.Intake, turn: Turn.BuiltIn, run: stopIntake });
    host.add({
      name: 'HTTP requests',
      priority: Phase.Http,
      turn: Turn.BuiltIn,
      pending: () => requests.names(),
      async run({ signal }) {
        signal.onabort = () => {
          gate.close();
          for (const exchange of requests.values()) exchange.isAwaited = false;
        };
        if (!isForced) await (ports.isShared ? leaveSharedPort() : requests.idle());
        gate.close();
      },
    });
    host.add({
      name: 'HTTP event streams',
      priority: Phase.Sockets,
      turn: Turn.BuiltIn,
      quiet: true,
      pending: () => requests.names(),
      async run({ budgetMs }) {
        const lastAt = clock.now() + giveUpAfter(budgetMs);
        await streams.endWhenQuiet(Math.min(intakeAt + host.settings.streamGraceMs, lastAt));
        await streams.flush((budgetMs - giveUpAfter(budgetMs)) / 2);
        if (!isForced) await requests.idle();
      },
    });
    host.add({
      name: 'HTTP listener',
      priority: Phase.Sockets,
      turn: Turn.After,
      pending: () => allListeners().flatMap(({ sessions }) => sessions.pending()),
      async run() {
        // A request that has reached the machine gets its 503, not a reset.
        await nextTurn();
        allListeners().forEach((listener) => listener.close(isForced));
        if (isForced) return;
        const since = clock.now() - host.elapsedMs;
        await Promise.all(allListeners().map(({ sessions }) => sessions.delivered(since)));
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
      gate.followCors(adapter);

      patches.wrap(adapter, 'initHttpServer', (initHttpServer) => (options) => {
        initHttpServer(options);
        guard(adapter.getHttpServer());
      });
      trackHandlers(adapter, requests, patches, gate);
      patches.wrap(adapter, 'listen', (listen) => (...args) => {
        // After a signal during init, main.ts goes on to listen. It must never take traffic.
        if (host.isEnding) return undefined;
        ports.isShared ||= (args[0] as { reusePort?: boolean } | undefined)?.reusePort === true;
        const done = args.at(-1) as (...result: unknown[]) => void;
        if (adapter.getType() !== 'fastify' || typeof done !== 'function') return listen(...args);
        return listen(...args.slice(0, -1), (...result: unknown[]) => {
          extraServers(adapter.getInstance()).forEach(guard);
          done(...result);
        });
      });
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

    stop() {
      gate.discourageReuse();
      for (const exchange of requests.values()) streams.watch(exchange);
    },
    listens: () => allListeners().some((listener) => listener.isListening),
    beforeDispose() {
      if (isForced && requests.size > 0) {
        log.warn(`forceCloseConnections cuts ${requests.size} running request(s)`);
      }
      allListeners().forEach((listener) => listener.destroySockets());
    },
    annotate(report) {
      if (httpApp) report.http = { ...gate.traffic };
    },
  };
}
