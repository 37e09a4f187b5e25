import type { Server as HttpServer } from 'node:http';
import { giveUpAfter, REQUESTS } from '../../engine/budget.js';
import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import type { ShutdownReport } from '../../engine/report.js';
import { asHttpApp, type HttpApp } from '../../nest/http-app.js';
import { clock, nextTurn, sleep, within } from '../../support/clock.js';
import { log } from '../../support/log.js';
import type { Core, Server, WorkKind } from '../server.js';
import { Admission } from './admission.js';
import { EventStreams } from './event-streams.js';
import { extraServers, forcesClose } from './fastify.js';
import { trackHandlers } from './handlers.js';
import { Listener } from './listener.js';
import { watchOwnServers } from './own-servers.js';
import { Requests } from './requests.js';

/** On a shared port, how long a kept-alive connection gets to bring its next request. */
const LINGER_MS = 500;
/** The primary of a cluster goes on dealing connections until it has heard that a worker left. */
const LEAVE_MS = 100;

/** One HTTP app through a shutdown. */
class DrainedHttp {
  private readonly work: WorkKind;
  private readonly requests: Requests;
  private readonly streams = new EventStreams();
  private readonly admission: Admission;
  private readonly listeners: Listener[] = [];
  private readonly hasUnknownServers: () => boolean;
  private intakeAt = 0;
  /** Whether running requests are cut with Nest's dispose, in place of being awaited. */
  private isForced = false;

  constructor(
    private readonly app: HttpApp,
    private readonly core: Core,
  ) {
    const { adapter } = app;
    const { patches, ports } = core;
    this.work = core.addWork();
    this.requests = new Requests(this.work.group);
    this.admission = new Admission(core, this.requests, this.streams);
    this.admission.learnPaths('');
    this.admission.followCors(adapter);
    trackHandlers(app, this.requests, patches, (path) => this.admission.noteRoute(path));
    patches.wrap(adapter, 'initHttpServer', (initHttpServer) => (options) => {
      initHttpServer(options);
      this.adopt(adapter.getHttpServer());
    });
    patches.wrap(adapter, 'listen', (listen) => (...args) => {
      // After a signal during init, main.ts goes on to listen. It must never take traffic.
      if (core.isEnding) return undefined;
      ports.isShared ||= (args[0] as { reusePort?: boolean } | undefined)?.reusePort === true;
      const done = args.at(-1) as (...result: unknown[]) => void;
      if (adapter.getType() !== 'fastify' || typeof done !== 'function') return listen(...args);
      return listen(...args.slice(0, -1), (...result: unknown[]) => {
        extraServers(adapter.getInstance()).forEach((server) => this.adopt(server));
        done(...result);
      });
    });
    this.hasUnknownServers = watchOwnServers(adapter, patches, (server) => this.adopt(server));
    this.addDrains();
  }

  get inFlight(): number {
    return this.requests.size + this.streams.size;
  }

  get isListening(): boolean {
    return this.listeners.some(({ server }) => server.listening);
  }

  get traffic(): NonNullable<ShutdownReport['http']> {
    return this.admission.traffic;
  }

  setup(): void {
    this.admission.learnPaths(this.app.globalPrefix());
    if (this.app.options?.return503OnClosing && this.core.settings.delayMs > 0) {
      log.warn(
        'return503OnClosing refuses requests from the first instant, which defeats delayMs. ' +
          'Remove it: ShutdownModule sends 503 after the delay.',
      );
    }
  }

  warn(): void {
    const { delayMs, readinessPath } = this.core.settings;
    // Beside a microservice, such a server is more likely one for metrics.
    if (this.isListening || this.app.isHybrid() || !this.hasUnknownServers()) return;
    if (delayMs === 0 && !readinessPath) return;
    log.warn(
      'This app listens on a server of its own that hides its handler, so delayMs, readinessPath and the 503 ' +
        'do not apply. Use app.listen(), or pass app.getHttpAdapter().getInstance() itself to createServer().',
    );
  }

  stop(): void {
    this.admission.discourageReuse();
    for (const exchange of this.requests.values()) this.streams.watch(exchange);
  }

  beforeDispose(): void {
    if (this.isForced && this.requests.size > 0)
      log.warn(`forceCloseConnections cuts ${this.requests.size} running request(s)`);
    this.listeners.forEach((listener) => listener.destroySockets());
  }

  private adopt(server: HttpServer): void {
    if (this.listeners.some((listener) => listener.server === server)) return;
    this.listeners.push(new Listener(server, this.admission, this.core.patches));
    this.core.ports.add(server);
  }

  private addDrains(): void {
    const { core, work, streams, admission, listeners } = this;
    core.deadlineSignal.addEventListener('abort', () => streams.endAll());
    core.add({
      name: 'HTTP intake',
      priority: Phase.Intake,
      turn: Turn.BuiltIn,
      run: () => this.stopIntake(),
    });
    work.awaitIn({
      ...REQUESTS,
      name: 'HTTP requests',
      run: async (settled, { signal }) => {
        signal.addEventListener('abort', () => admission.close());
        if (this.isForced) work.group.abandon();
        else await (core.ports.isShared ? this.leaveSharedPort(settled) : settled());
        admission.close();
      },
    });
    work.awaitIn({
      name: 'HTTP event streams',
      priority: Phase.Sockets,
      turn: Turn.BuiltIn,
      quiet: true,
      run: async (settled, { budgetMs }) => {
        const graceEndsAt = this.intakeAt + core.settings.streamGraceMs;
        await streams.endWhenQuiet(Math.min(graceEndsAt, clock.now() + giveUpAfter(budgetMs)));
        await streams.flush();
        await settled();
      },
    });
    core.add({
      name: 'HTTP listener',
      priority: Phase.Sockets,
      turn: Turn.After,
      onlyWaits: true,
      pending: () => listeners.flatMap(({ sessions }) => sessions.pending()),
      run: async () => {
        // A request that has reached the machine gets its 503, not a reset.
        await nextTurn();
        listeners.forEach((listener) => listener.close(this.isForced));
        if (this.isForced) return;
        await Promise.all(
          listeners.map(({ sessions }) => sessions.delivered(clock.now() - core.elapsedMs)),
        );
      },
    });
  }

  private stopIntake(): void {
    this.intakeAt = clock.now();
    if (!this.core.ports.isShared) this.admission.close();
    if (this.core.isDeploy) return;
    this.streams.endAll();
    this.isForced =
      this.app.options?.forceCloseConnections === true ||
      forcesClose(this.app.adapter.getInstance());
  }

  /**
   * New connections go to the other processes by now. A request on an old one is served, not
   * refused, and its answer closes that connection. Closing it unasked could reset such a request.
   */
  private async leaveSharedPort(settled: () => Promise<void>): Promise<void> {
    this.listeners.forEach(({ sessions }) => sessions.goAway());
    await sleep(LEAVE_MS);
    await settled();
    await within(LINGER_MS, Promise.all(this.listeners.map((listener) => listener.disconnected())));
    await settled();
    this.listeners.forEach((listener) => listener.closeIdleConnections());
  }
}

/** Express and Fastify: readiness, the 503, requests in flight, event streams and the listener. */
export const http: Server = {
  names: ['express', 'fastify'],
  create(core) {
    const apps: DrainedHttp[] = [];
    return {
      onApp(given) {
        const app = asHttpApp(given);
        if (!app) return;
        if (!core.disabled.has(app.adapter.getType())) apps.push(new DrainedHttp(app, core));
        else if (core.settings.readinessPath)
          log.warn(`readinessPath is not served, since disable has ${app.adapter.getType()}`);
      },
      setup: () => apps.forEach((app) => app.setup()),
      warn: () => apps.forEach((app) => app.warn()),
      bringsWork: () => apps.length > 0,
      stop: () => apps.forEach((app) => app.stop()),
      listens: () => apps.some((app) => app.isListening),
      beforeDispose: () => apps.forEach((app) => app.beforeDispose()),
      inFlightRequests: () => apps.reduce((count, app) => count + app.inFlight, 0),
      annotate(report) {
        for (const { traffic } of apps) report.http = { ...traffic };
      },
    };
  },
};
