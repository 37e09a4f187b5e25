import { setMaxListeners } from 'node:events';
import type { Integration } from '../contract/integration.js';
import { HOOKS } from '../engine/budget.js';
import { Turn, type Drain, type Outcome } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import type { ShutdownReport } from '../engine/report.js';
import { Runner } from '../engine/runner.js';
import {
  isRepl,
  onSignalsEnabled,
  takeOverShutdown,
  watchApps,
  type NestApp,
} from '../nest/apps.js';
import { Boot } from '../nest/boot.js';
import type { Container } from '../nest/container.js';
import { NestHooks } from '../nest/hooks.js';
import { resolveSettings } from '../options/settings.js';
import { ending } from '../process/ending.js';
import { swallowedSignal } from '../process/hazards.js';
import { Journal } from '../process/journal.js';
import { Outgoing } from '../process/outgoing.js';
import { Ports } from '../process/ports.js';
import { ProcessMember, type Drainable } from '../process/process-member.js';
import { withdrawReport } from '../process/report-file.js';
import { WatchMode } from '../process/watch-mode.js';
import type { ServerHooks, WorkKind } from '../servers/server.js';
import { clock, nextTurn } from '../support/clock.js';
import { log } from '../support/log.js';
import { Patches } from '../support/patches.js';
import { Audit } from './audit.js';
import { INTEGRATIONS, SERVERS } from './built-ins.js';
import { Integrations, type IntegrationHost } from './integrations.js';
import { trackedCalls } from './tracked-calls.js';
import { describeFault, describePlan } from './messages.js';
import { RunningWork } from './running-work.js';
import { SetUp } from './set-up.js';
import { ShutdownRun } from './shutdown-run.js';
import { Sinks } from './sinks.js';

/** Joins one Nest container to the engine, the integrations and the process. */
export class Coordinator implements IntegrationHost, Drainable {
  /** Replaced by `ShutdownModule` once the options are known. */
  settings = resolveSettings({}, {});
  isStopping = false;
  run?: ShutdownRun;
  readonly patches = new Patches();
  readonly ports = new Ports(this.patches);
  readonly process = new ProcessMember(this);
  readonly runner = new Runner(clock, (outcome) => this.onFault(outcome));
  readonly work = new RunningWork((drain) => this.add(drain));
  readonly outgoing = new Outgoing();
  readonly journal = new Journal();
  readonly audit = this.journal.isOn ? new Audit(this) : undefined;
  readonly sinks = new Sinks(
    (drain) => this.add(drain),
    () => (this.run as ShutdownRun).report(),
    this.outgoing,
  );
  readonly hooks: NestHooks;
  readonly servers: readonly ServerHooks[];

  private finish!: (report: Promise<ShutdownReport>) => void;
  readonly finished = new Promise<ShutdownReport>((resolve) => (this.finish = resolve));
  private readonly stop = new AbortController();
  readonly stopSignal: AbortSignal = this.stop.signal;
  readonly deadlineSignal: AbortSignal = this.work.tracked.signal;

  private readonly boot = new Boot(
    () => this.onInit(),
    (booted) => this.onInitEnd(booted),
  );
  private readonly watchMode = new WatchMode();
  readonly integrations: Integrations;
  private readonly apps: NestApp[] = [];
  private readonly setUp: SetUp;
  /** What Nest's hooks are given: a signal's name, or the argument of `app.close()`. */
  private signal?: string;

  constructor(
    readonly container: Container,
    readonly disabled: ReadonlySet<string>,
    added: readonly Integration[],
  ) {
    // Every request and job may listen to it.
    setMaxListeners(0, this.stopSignal);
    if (this.watchMode.isOn()) this.ports.addAllOpened();
    this.patches.onRestore(trackedCalls.addApp(this.work.tracked));
    this.hooks = new NestHooks(container, this.runner);
    this.integrations = new Integrations(this);
    this.setUp = new SetUp(this, added);
    this.servers = SERVERS.map((server) => server.create(this));
    for (const { name, factories } of INTEGRATIONS) {
      if (factories && !disabled.has(name)) container.wrapFactories(factories, this.patches);
    }
    this.patches.onRestore(watchApps(container.key, (app) => this.onApp(app)));
    this.add({
      ...HOOKS,
      name: 'Nest hooks',
      quiet: true,
      run: ({ budgetMs }) =>
        this.hooks.run(budgetMs, this.signal, () => this.setUp.tellServers('beforeDispose')),
    });
    // The last work may have made a worker, or a client that a hook is about to close.
    this.add({
      name: 'last search',
      priority: Phase.Sockets,
      turn: Turn.After,
      quiet: true,
      run: () => this.setUp.rescan(),
    });
  }

  get hasApp(): boolean {
    return this.apps.length > 0;
  }

  get isBooted(): boolean {
    return this.boot.state === 'booted';
  }

  get isEnding(): boolean {
    return ending.done !== undefined;
  }

  get isDeploy(): boolean {
    return this.isEnding && !this.watchMode.isOn(this.signal);
  }

  get reason(): string {
    return this.run?.reason ?? '';
  }

  get elapsedMs(): number {
    return this.run ? clock.now() - this.run.startedAt : 0;
  }

  add(drain: Drain): () => void {
    return this.runner.add(drain);
  }

  addWork(): WorkKind {
    return this.work.addKind();
  }

  fault(name: string, error: unknown): void {
    this.run?.recordError(name, error);
  }

  flushLogs(): Promise<unknown> {
    return this.sinks.flushAtExit();
  }

  /** One that fails does not keep the others from going back. */
  requeue(): Promise<unknown> {
    return Promise.all(
      this.work
        .stillRunning()
        .map((entry) =>
          new Promise((resolve) => resolve(entry.requeue?.())).catch((error: unknown) =>
            this.fault(entry.name, error),
          ),
        ),
    );
  }

  /** Starts the shutdown, unless something else has. */
  begin(reason: string, signal?: string): void {
    if (this.run) return;
    const run = (this.run = new ShutdownRun(reason, this));
    this.signal = signal;
    this.isStopping = true;
    this.planPorts();
    this.setUp.stopIntake();
    this.stop.abort(new Error('The app is shutting down'));

    const { state } = this.boot;
    if (state === 'running' || (state === 'not started' && this.isEnding)) this.awaitInit();
    else this.setUp.runLate();

    const delays = this.isDeploy && this.isBooted && this.servers.some((one) => one.listens?.());
    this.finish(run.execute(delays ? this.settings.delayMs : undefined));
  }

  private planPorts(): void {
    // A watcher starts the next process without waiting for this one.
    if (this.isEnding && !this.isDeploy) return this.ports.releaseAll();
    this.ports.releaseOnDemand();
    if (!this.ports.isShared) return;
    this.add({
      name: 'shared ports',
      priority: Phase.Intake,
      turn: Turn.BuiltIn,
      run: () => this.ports.releaseAll(),
    });
  }

  private onApp(app: NestApp): void {
    const isConnected = (): boolean =>
      !this.isStopping && this.apps.some((one) => one.getMicroservices?.().includes(app));
    this.apps.push(app);
    this.hooks.addApp(takeOverShutdown(app, (signal) => this.close(signal), isConnected));
    this.boot.follow(app, this.patches);
    onSignalsEnabled(app, this.patches, (signals, listen) => {
      this.process.enableSignals(signals, listen);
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
    this.setUp.run();
  }

  private onInitEnd(booted: boolean): void {
    this.process.initEnded(booted && !this.apps.some(isRepl), () => this.warnOfHazards());
    if (!booted || this.isStopping) return;
    this.setUp.rescan();
    this.integrations.isBooting = false;
    // What began during the boot may last as long as the app, as a stream of feature flags does.
    if (!this.disabled.has('outgoing')) this.outgoing.watch(this.patches);
    this.journal.note({ isBooted: true });
    withdrawReport(this.settings.reportFile);
    const delayMs = this.watchMode.isOn() ? 0 : this.settings.delayMs;
    const seesWork = this.integrations.bringWork || this.servers.some((one) => one.bringsWork());
    log.info(describePlan(this.runner, { ...this.settings, delayMs }, seesWork));
  }

  private warnOfHazards(): void {
    const warning = this.watchMode.isOn('SIGUSR2') ? undefined : swallowedSignal(process.env);
    if (warning) log.warn(warning);
    this.setUp.tellServers('warn');
  }

  private awaitInit(): void {
    this.add({
      name: 'init',
      priority: 0,
      turn: Turn.Before,
      run: async ({ signal }) => {
        signal.onabort = () => this.setUp.runLate();
        await this.boot.awaitEnd();
        this.setUp.runLate();
        this.setUp.rescan();
        await nextTurn();
      },
    });
  }

  private onFault({ report, thrown }: Outcome): void {
    const text = describeFault(report);
    log.error(text, thrown);
    this.sinks.tell(report.name, thrown ?? new Error(text));
  }
}
