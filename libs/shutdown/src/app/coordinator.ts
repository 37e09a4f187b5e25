import { setMaxListeners } from 'node:events';
import type { Clock } from '../../../kit/src/clock.js';
import type { Integration } from '../../../kit/src/contract/built-in.js';
import type { ShutdownReport } from '../../../kit/src/contract/report.js';
import type { Ending } from '../../../kit/src/contract/state.js';
import { describeFault } from '../../../kit/src/describe.js';
import { log } from '../../../kit/src/log.js';
import { Patches } from '../../../kit/src/patches.js';
import type { Wait } from '../../../kit/src/wait.js';
import type { Outcome, Task } from '../engine/drain.js';
import {
  isRepl,
  onSignalsEnabled,
  takeOverShutdown,
  watchApps,
  type NestApp,
} from '../nest/apps.js';
import { Boot } from '../nest/boot.js';
import type { Container } from '../nest/container.js';
import type { Settings } from '../options/settings.js';
import { ending } from '../process/ending.js';
import { Journal } from '../process/journal.js';
import { swallowedSignal } from '../process/launchers.js';
import { isUnderTestRunner } from '../process/signals.js';
import { Outgoing, type KnownOutgoing } from '../process/outgoing.js';
import { Ports } from '../process/ports.js';
import { ProcessMember } from '../process/process-member.js';
import { withdrawReport } from '../process/report-file.js';
import { isCtrlC } from '../process/terminal.js';
import { WatchMode } from '../process/watch-mode.js';
import { SERVERS } from '../servers/index.js';
import type { Core, ServerHooks } from '../servers/server.js';
import { Audit } from '../tracking/audit.js';
import { trackedCalls } from '../tracking/tracked-calls.js';
import { AppState } from './app-state.js';
import { NestHooks } from './hooks.js';
import { Integrations } from './integrations.js';
import { adviseOnTimeout } from './messages.js';
import { describePlan } from './plan-message.js';
import type { Slot } from './plan.js';
import { RunningWork } from './running-work.js';
import { SetUp } from './set-up.js';
import { ShutdownRun } from './shutdown-run.js';
import { Sinks } from './sinks.js';
import { Steps } from './steps.js';
import { WorkSummary } from './work-summary.js';
import { WorkWaits } from './work-waits.js';

/** All that the core is told of other libraries. */
export interface Libraries {
  /** The built-in integrations that are not disabled. */
  readonly builtIn: readonly Integration[];
  /** The user's own. */
  readonly added: readonly Integration[];
  readonly disabled: ReadonlySet<string>;
  readonly knownOutgoing: KnownOutgoing;
}

/** Builds the parts of one app, gives each what it uses, and tells them of the boot and the shutdown. */
export class Coordinator implements Core {
  readonly state: AppState;
  readonly steps: Steps;
  readonly patches = new Patches();
  readonly ports: Ports;
  readonly servers: ServerHooks[] = [];
  readonly disabled: ReadonlySet<string>;
  readonly work: RunningWork;
  readonly waits: WorkWaits;
  readonly summary: WorkSummary;
  readonly sinks: Sinks;
  readonly hooks: NestHooks;
  readonly process: ProcessMember;
  /** Set once the shutdown has begun. */
  run?: ShutdownRun;

  private finish!: (report: Promise<ShutdownReport>) => void;
  readonly finished = new Promise<ShutdownReport>((resolve) => (this.finish = resolve));
  private readonly stop = new AbortController();
  readonly stopSignal: AbortSignal = this.stop.signal;

  private readonly journal = new Journal();
  private readonly watchMode = new WatchMode();
  private readonly apps: NestApp[] = [];
  private readonly outgoing: Outgoing;
  private readonly integrations: Integrations;
  private readonly audit: Audit | undefined;
  private readonly boot: Boot;
  private readonly setUp: SetUp;
  private stopReportingWork?: () => void;

  constructor(
    readonly container: Container,
    libraries: Libraries,
    readonly clock: Clock,
  ) {
    this.disabled = libraries.disabled;
    this.state = new AppState(clock);
    this.steps = new Steps(clock, this.state, (outcome) => this.onFault(outcome));
    const { state, steps, patches, servers } = this;
    const basics = { clock, state, steps };

    this.ports = new Ports(patches, clock);
    this.work = new RunningWork(basics);
    this.waits = new WorkWaits(basics, this.work);
    this.summary = new WorkSummary(this.work, state);
    this.outgoing = new Outgoing(this.work.outgoing, clock, libraries.knownOutgoing);
    this.sinks = new Sinks(steps, this.outgoing, () => (this.run as ShutdownRun).report());
    this.audit = this.journal.isOn ? new Audit(patches, clock) : undefined;
    this.process = new ProcessMember(this);
    const { work, waits, summary, sinks, audit } = this;

    this.hooks = new NestHooks({
      ...basics,
      container,
      work,
      hasDisposeHooks: () => servers.some((server) => server.hasDisposeHooks?.()),
      beforeFirstHook: () => this.beforeFirstHook(),
    });
    const forProviders = { ...basics, container, patches, work, waits, hooks: this.hooks };
    this.integrations = new Integrations({
      ...forProviders,
      summary,
      sinks,
      willLiveOn: () => this.process.willLiveOn,
      whenListenerMayExit: () => this.process.whenListenerMayExit(),
    });
    this.setUp = new SetUp(
      { ...forProviders, integrations: this.integrations, servers, audit },
      libraries.builtIn,
      libraries.added,
    );
    this.boot = new Boot(
      state,
      () => this.onInit(),
      () => this.onInitEnd(),
    );
    this.attach(libraries.builtIn);
  }

  get hasApp(): boolean {
    return this.apps.length > 0;
  }

  get settings(): Settings {
    return this.state.settings;
  }

  get elapsedMs(): number {
    return this.state.elapsedMs;
  }

  get wait(): Wait {
    return this.steps.wait;
  }

  add(slot: Slot, task: Task): void {
    this.steps.add(slot, task);
  }

  fault(name: string, thrown: unknown): void {
    this.steps.fault(name, thrown);
  }

  /** Starts the shutdown, unless something else has. One that `app.close()` began can still come to end the process. */
  begin(reason: string, signal?: string): void {
    const { state, steps, clock, work, summary, sinks, integrations, servers, journal, audit } =
      this;
    if (!state.endsProcess) state.ending = ending.done ? this.endingBy(signal) : 'close';
    if (this.run) return;
    this.stopReportingWork?.();
    const isRestart = state.ending === 'restart';
    const isBalanced = state.endsProcess && !isRestart && state.boot === 'booted';
    if (isBalanced && servers.some((one) => one.listens?.()))
      state.delayMs = state.settings.delayMs;
    state.reason = reason;
    state.signal = signal;
    state.startedAt = clock.now();
    state.shutdown = 'draining';
    this.run = new ShutdownRun({
      clock,
      state,
      steps,
      work,
      summary,
      sinks,
      integrations,
      servers,
      journal,
      audit,
    });

    // A watcher starts the next process without waiting for this one.
    if (isRestart) this.ports.releaseAll();
    else this.ports.releaseOnDemand();
    this.setUp.stopIntake();
    this.stop.abort(new Error('The app is shutting down'));

    if (state.boot === 'running' || (state.boot === 'not started' && state.endsProcess))
      this.awaitInit();
    else this.setUp.runLate();
    this.finish(this.run.execute());
  }

  /** Gets between Nest and the app, before any provider exists. */
  private attach(builtIn: readonly Integration[]): void {
    const { container, patches } = this;
    // Every request and job may listen to it.
    setMaxListeners(0, this.stopSignal);
    if (this.watchMode.isOn()) this.ports.addAllOpened();
    patches.onRestore(() => this.work.registry.enter('closed'));
    patches.onRestore(trackedCalls.addApp(this.work.tracked));
    this.servers.push(...SERVERS.map((server) => server.create(this)));
    for (const { factories } of builtIn) if (factories) container.wrapFactories(factories, patches);
    patches.onRestore(watchApps(container.key, (app) => this.onApp(app)));
    this.add('lastSearch', {
      name: 'last search',
      quiet: true,
      timesItself: true,
      needsMs: () => 0,
      run: () => this.setUp.rescan(),
    });
  }

  private beforeFirstHook(): void {
    this.work.beforeHooks();
    if (this.hooks.exist) this.waits.beforeHooks();
    this.audit?.beforeHooks();
  }

  private endingBy(signal = ''): Ending {
    if (this.watchMode.isOn(signal)) return 'restart';
    return isCtrlC(signal) ? 'interrupt' : 'deploy';
  }

  private onApp(app: NestApp): void {
    const isConnected = (): boolean =>
      !this.run && this.apps.some((one) => one.getMicroservices?.().includes(app));
    this.apps.push(app);
    this.hooks.addApp(
      takeOverShutdown(app, (signal) => this.close(signal), this.process.livesOn, isConnected),
    );
    this.boot.watch(app, this.patches);
    onSignalsEnabled(app, this.patches, (signals, listen) => {
      if (this.state.boot === 'booted' && !this.process.hearsSignals) this.warnOfLauncher();
      this.process.enableSignals(signals, listen);
      if (this.state.boot === 'booted') this.watchOutgoing();
      this.setUp.trackCallsByDefault(true);
      this.journal.note({ hearsSignals: true });
    });
    for (const server of this.servers) this.integrations.guard('server', () => server.onApp?.(app));
  }

  /** Where Nest's own shutdown waits, whether `app.close()` or a signal started it. */
  private async close(signal?: string): Promise<void> {
    this.begin('app.close()', signal);
    await this.finished;
    await ending.done;
    this.process.release();
  }

  /** The pid file comes first, since setting up starts workers. */
  private async onInit(): Promise<void> {
    await this.process.initStarted();
    for (const server of this.servers) if (server.beforeInit) await server.beforeInit();
    // The hooks may be enabled after the boot, and its loops must be known by then. A test rarely enables them.
    if (this.process.expectsSignals && !this.apps.some((app) => 'createNestApplication' in app))
      this.setUp.trackCallsByDefault(true);
    this.setUp.run();
  }

  private onInitEnd(): void {
    const isBooted = this.state.boot === 'booted';
    this.integrations.endInit();
    this.work.registry.endBoot();
    this.audit?.endBoot();
    if (!isBooted) this.servers.forEach((server) => server.onBootFailed?.());
    this.process.initEnded(isBooted && !this.apps.some(isRepl), (hearsSignals) =>
      this.afterBoot(hearsSignals),
    );
    if (!isBooted || this.run) return;
    this.setUp.rescan();
    this.integrations.isBooting = false;
    if (this.process.expectsSignals || this.process.hearsSignals) this.watchOutgoing();
    this.journal.note({ isBooted: true });
    if (this.journal.isOn)
      this.stopReportingWork = this.journal.reportWork(this.clock, () => {
        const { work, providerCalls } = this.summary.counts();
        return work + providerCalls > 0;
      });
    withdrawReport(this.settings.reportFile);
    const mayListen = this.servers.some((one) => one.mayListen?.() ?? one.listens?.());
    const delayMs = mayListen && !this.watchMode.isOn() ? this.settings.delayMs : 0;
    const seesWork = this.integrations.bringWork || this.servers.some((one) => one.bringsWork());
    const found = { work: seesWork, hooks: this.hooks.exist };
    describePlan(this.steps.runner, { ...this.settings, delayMs }, found).forEach(log.info);
    if (this.process.hearsSignals) this.warnOfLauncher();
  }

  /**
   * Not during the boot, since what begins then may last as long as the app. Not for a test's app
   * either, which each later test's request would keep alive.
   */
  private watchOutgoing(): void {
    if (!this.disabled.has('outgoing')) this.outgoing.watch(this.patches);
  }

  /** By now `main.ts` has had time to finish. */
  private afterBoot(hearsSignals: boolean): void {
    if (!hearsSignals) return this.setUp.trackCallsByDefault(false);
    this.setUp.tellServers('warn');
  }

  /** Called once the app has booted and hears signals, whichever comes last. */
  private warnOfLauncher(): void {
    if (isUnderTestRunner() || this.watchMode.isOn('SIGUSR2')) return;
    const warning = swallowedSignal(process.env);
    if (warning) log.warn(warning);
  }

  private awaitInit(): void {
    this.add('init', {
      name: 'init',
      run: async ({ signal }) => {
        signal.onabort = () => this.setUp.runLate();
        await this.boot.awaitEnd(this.wait);
        this.setUp.runLate();
        this.setUp.rescan();
        await this.clock.nextTurn();
      },
    });
  }

  private onFault(outcome: Outcome): void {
    const { report, thrown } = outcome;
    const text = describeFault(report);
    log.error(
      report.status === 'timed-out' ? `${text}. ${adviseOnTimeout(outcome, this.state)}` : text,
      thrown,
    );
    this.sinks.tell(report.name, thrown ?? new Error(text));
  }
}
