import type { Server as HttpServer } from 'node:http';
import { giveUpAfter } from '../../engine/budget.js';
import { GOODBYE_MS } from '../../../../kit/src/limits.js';
import type { ShutdownReport } from '../../../../kit/src/contract/report.js';
import { sleep } from '../../../../kit/src/wait.js';
import type { WorkGroup } from '../../engine/work.js';
import type { HttpApp } from '../../nest/http-app.js';
import { log } from '../../../../kit/src/log.js';
import type { Core } from '../server.js';
import { Admission } from './admission.js';
import { EventStreams } from './event-streams.js';
import { CloseHooks, extraServers, forcesClose } from './fastify.js';
import { trackHandlers } from './handlers.js';
import { Listener } from './listener.js';
import { watchOwnServers } from './own-servers.js';
import { Requests } from './requests.js';
import { UpgradedSockets } from './upgraded.js';

/** The primary of a cluster goes on dealing connections until it has heard that a worker left. */
const LEAVE_MS = 100;

/** How long a connection gets to send its first request, the rest of a head, or on a shared port one more request. */
const NEXT_REQUEST_MS = 1_000;

/** For a request that an open connection brings just as the connections are to close. */
const LAST_REQUEST_MS = 5_000;

export function warnOfUnservedPath({ settings }: Core): void {
  if (!settings.readinessPath) return;
  log.warn(
    'readinessPath is not served, since this app does not listen for HTTP. ' +
      'In a worker, set probes: { port } in its place, which serves /readyz and /livez.',
  );
}

/** One HTTP app through a shutdown. */
export class DrainedHttp {
  readonly closeHooks?: CloseHooks;
  private readonly work: WorkGroup;
  private readonly requests: Requests;
  private readonly streams: EventStreams;
  private readonly upgraded: UpgradedSockets;
  private readonly admission: Admission;
  private readonly listeners: Listener[] = [];
  private readonly hasUnknownServers: () => boolean;
  private port: 'open' | 'refusing' | 'closed' = 'open';
  private intakeAt = 0;

  constructor(
    private readonly app: HttpApp,
    private readonly core: Core,
  ) {
    const { adapter } = app;
    const { patches, ports } = core;
    this.work = core.work.addGroup('request handler', { needsConnection: true });
    this.requests = new Requests(this.work);
    this.streams = new EventStreams(core);
    this.upgraded = new UpgradedSockets(core);
    this.admission = new Admission(core, this.requests, this.streams);
    this.admission.learnPaths('');
    this.admission.copyCors(adapter);
    trackHandlers(app, this.requests, patches, (path) => this.admission.noteRoute(path));
    if (adapter.getType() === 'fastify')
      this.closeHooks = new CloseHooks(adapter.getInstance(), patches, () =>
        core.add('intake', {
          name: 'Fastify preClose hooks',
          run: () => this.closeHooks?.runPreClose(),
        }),
      );
    patches.wrap(adapter, 'initHttpServer', (initHttpServer) => (options) => {
      initHttpServer(options);
      this.adopt(adapter.getHttpServer());
    });
    patches.wrap(adapter, 'listen', (listen) => (...args) => {
      // After a signal during init, main.ts goes on to listen. It must never take traffic.
      if (core.state.endsProcess) return undefined;
      ports.isShared ||= (args[0] as { reusePort?: boolean } | undefined)?.reusePort === true;
      const done = args.at(-1) as (...result: unknown[]) => void;
      if (adapter.getType() !== 'fastify' || typeof done !== 'function') return listen(...args);
      return listen(...args.slice(0, -1), (...result: unknown[]) => {
        extraServers(adapter.getInstance()).forEach((server) => this.adopt(server));
        done(...result);
      });
    });
    this.hasUnknownServers = watchOwnServers(
      adapter,
      patches,
      (server) => this.adopt(server),
      // The hook may wait for its connections to end.
      () =>
        core.state.shutdown === 'hooks' &&
        this.inFlight === this.streams.size &&
        void this.disconnect(),
    );
    this.addDrains();
  }

  get inFlight(): number {
    return this.requests.values().length;
  }

  get isListening(): boolean {
    return this.listeners.some(({ server }) => server.listening);
  }

  get traffic(): NonNullable<ShutdownReport['http']> {
    return this.admission.traffic;
  }

  /** Whether running requests are cut with Nest's dispose, in place of being awaited. */
  private get isForced(): boolean {
    const { app } = this;
    const { ending } = this.core.state;
    return (
      (ending === 'close' || ending === 'restart') &&
      (app.options?.forceCloseConnections === true || forcesClose(app.adapter.getInstance()))
    );
  }

  /** How long GET event streams may go on sending. Test runners give `app.close()` five seconds. */
  private get streamGraceMs(): number {
    const { state, settings, work } = this.core;
    return Math.min(settings.streamGraceMs, state.endsProcess ? Infinity : work.lingerMs);
  }

  setup(): void {
    this.admission.learnPaths(this.app.globalPrefix());
    if (this.app.options?.return503OnClosing && this.core.settings.delayMs > 0) {
      log.warn(
        'return503OnClosing refuses requests from the first instant, which defeats delayMs. ' +
          "Remove it. For a 503 after the delay, set lateRequests: '503'.",
      );
    }
  }

  warn(): void {
    const { delayMs, readinessPath } = this.core.settings;
    if (this.isListening) return;
    if (!this.hasUnknownServers()) return warnOfUnservedPath(this.core);
    // Beside a microservice, such a server is more likely one for metrics.
    if (this.app.isHybrid()) return;
    if (delayMs === 0 && !readinessPath) return;
    log.warn(
      'This app listens on a server of its own that hides its handler, so delayMs, readinessPath and lateRequests ' +
        'do not apply. Use app.listen(), or pass app.getHttpAdapter().getInstance() itself to createServer().',
    );
  }

  stop(): void {
    this.admission.discourageReuse();
    for (const exchange of this.requests.values()) this.streams.watch(exchange);
  }

  private adopt(server: HttpServer): void {
    if (this.listeners.some((listener) => listener.server === server)) return;
    this.listeners.push(new Listener(server, this.admission, this.core));
    this.upgraded.watch(server);
    this.core.ports.add(server, () => this.port !== 'closed');
  }

  private addDrains(): void {
    const { core, work, streams, listeners } = this;
    const quickly = { quiet: true, timesItself: true, needsMs: () => 0 };
    core.add('intake', { name: 'HTTP intake', run: () => this.stopIntake() });
    core.waits.add('requests', work, {
      name: 'HTTP requests',
      run: async (settled) => {
        if (this.isForced) return work.cut();
        // Stock Nest waits for such a request too. One that stalls has not reached the app.
        const hasArrived = (): boolean => !listeners.some((one) => one.expectsRequest());
        if (!hasArrived()) await core.wait(hasArrived, { ms: NEXT_REQUEST_MS, silent: true });
        await (core.ports.isShared ? this.leaveSharedPort(settled) : settled());
      },
    });
    core.waits.add('socketWork', work, {
      name: 'HTTP event streams',
      quiet: true,
      run: async (settled, { budgetMs }) => {
        const leftMs = this.intakeAt + this.streamGraceMs - core.clock.now();
        if (!this.isForced && core.state.ending !== 'restart')
          await streams.untilQuiet(Math.min(leftMs, giveUpAfter(budgetMs)));
        await settled();
      },
    });
    core.add('closePorts', { ...quickly, name: 'HTTP port', run: () => this.closePort() });
    core.waits.add('lastAnswers', work, { name: 'HTTP requests', quiet: true });
    this.upgraded.addDrain(() => this.isForced);
    core.add('disconnect', {
      name: 'HTTP connections',
      needsMs: () =>
        streams.size > 0 || listeners.some(({ sessions }) => sessions.size > 0) ? GOODBYE_MS : 0,
      timesItself: true,
      pending: () => listeners.flatMap(({ sessions }) => sessions.pending()),
      run: async ({ budgetMs }) => {
        const limit = {
          ms: Math.max(budgetMs, 2 * GOODBYE_MS),
          name: 'The download of an HTTP/2 client',
        };
        await core.wait(this.disconnect(), limit);
      },
    });
    core.add('dispose', {
      ...quickly,
      name: 'HTTP sockets',
      run: ({ budgetMs }) => {
        const spared = new Set(this.upgraded.sockets);
        return Promise.all(
          listeners.map((one) => one.destroySockets(this.goodbyeMs(budgetMs), spared)),
        );
      },
    });
    core.add('lastSockets', {
      ...quickly,
      name: 'upgraded connections',
      run: async ({ budgetMs }) => {
        const isGone = (): boolean => this.upgraded.sockets.length === 0;
        await core.wait(isGone, { ms: this.goodbyeMs(budgetMs), silent: true });
        this.upgraded.destroy(!this.isForced);
      },
    });
  }

  private goodbyeMs(budgetMs: number): number {
    return this.isForced ? 0 : Math.min(GOODBYE_MS, budgetMs / 2);
  }

  private async stopIntake(): Promise<void> {
    const { core } = this;
    this.intakeAt = core.clock.now();
    if (core.settings.lateRequests === '503' && !core.ports.isShared) {
      this.port = 'refusing';
      return this.admission.close();
    }
    await this.closePort();
    // A port that stays open for a long poll goes on serving.
    this.work.acceptsNewWork = this.isListening;
  }

  private async closePort(): Promise<void> {
    const { core, listeners } = this;
    if (this.port === 'refusing') listeners.forEach((listener) => listener.closeIdleConnections());
    this.port = 'closed';
    this.work.acceptsNewWork = false;
    await core.ports.releaseUnneeded();
    listeners.forEach(({ sessions }) => sessions.goAway());
  }

  /**
   * New connections go to the other processes by now. A request on an old one is served, and its
   * answer closes that connection. Closing it unasked could reset such a request.
   */
  private async leaveSharedPort(settled: () => Promise<void>): Promise<void> {
    const { clock, wait } = this.core;
    await sleep(clock, LEAVE_MS);
    await settled();
    // One that is still idle by then is unlikely to be in use as it closes.
    await wait(Promise.all(this.listeners.map((listener) => listener.disconnected())), {
      ms: NEXT_REQUEST_MS,
      silent: true,
    });
    await settled();
  }

  private async disconnect(): Promise<void> {
    const { listeners } = this;
    await this.streams.endAll();
    const running = this.requests
      .values()
      .filter(({ response, isEventStream }) => response && !isEventStream).length;
    if (this.isForced && running > 0)
      log.warn(`forceCloseConnections cuts ${running} running request(s)`);
    // While the streams were ending, an open connection may have brought one more request.
    await this.core.wait(() => this.core.work.pending(this.work).length === 0, {
      ms: LAST_REQUEST_MS,
      name: 'A last HTTP request',
    });
    this.admission.hangUp();
    listeners.forEach((listener) => listener.closeConnections());
    if (!this.isForced) await Promise.all(listeners.map(({ sessions }) => sessions.delivered()));
  }
}
