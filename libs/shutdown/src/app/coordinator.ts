import { setMaxListeners } from 'node:events';
import type { Integration } from '../../../kit/src/contract/built-in.js';
import type { State } from '../../../kit/src/contract/state.js';
import type { Clock } from '../../../kit/src/clock.js';
import { outcomeOf, type Outcome, type Task } from '../engine/drain.js';
import type { ShutdownReport } from '../../../kit/src/contract/report.js';
import { Results } from '../engine/results.js';
import { Runner } from '../engine/runner.js';
import { createWait, type Wait } from '../../../kit/src/wait.js';
import {
  isRepl,
  onSignalsEnabled,
  takeOverShutdown,
  watchApps,
  type NestApp,
} from '../nest/apps.js';
import { Boot } from '../nest/boot.js';
import type { Container } from '../nest/container.js';
import { resolveSettings } from '../options/settings.js';
import { ending } from '../process/ending.js';
import { swallowedSignal } from '../process/hazards.js';
import { Journal } from '../process/journal.js';
import { Outgoing } from '../process/outgoing.js';
import { Ports } from '../process/ports.js';
import { ProcessMember } from '../process/process-member.js';
import { withdrawReport } from '../process/report-file.js';
import { isCtrlC } from '../process/terminal.js';
import { WatchMode } from '../process/watch-mode.js';
import type { Core, ServerHooks } from '../servers/server.js';
import { log } from '../../../kit/src/log.js';
import { Patches } from '../../../kit/src/patches.js';
import { Audit } from '../tracking/audit.js';
import { trackedCalls } from '../tracking/tracked-calls.js';
import { INTEGRATIONS, SERVERS } from './built-ins.js';
import { NestHooks } from './hooks.js';
import { Integrations } from './integrations.js';
import { describeFault } from './messages.js';
import { describePlan } from './plan-message.js';
import { placeOf, type Slot } from './plan.js';
import { RunningWork } from './running-work.js';
import { SetUp } from './set-up.js';
import { ShutdownRun } from './shutdown-run.js';
import { Sinks } from './sinks.js';

/** Joins one Nest container to the engine, the integrations and the process. */
export class Coordinator implements Core {
  /** Replaced by `ShutdownModule` once the options are known. */
  settings = resolveSettings({}, {});
  run?: ShutdownRun;
  /** What Nest's hooks are given: a signal's name, or the argument of `app.close()`. */
  signal?: string;
  private readonly stage: { -readonly [Key in keyof State]: State[Key] } = {
    boot: 'not started',
    shutdown: 'not started',
    ending: 'close',
  };
  readonly state: State = this.stage;
  readonly patches = new Patches();
  readonly ports: Ports;
  readonly journal = new Journal();
  readonly results = new Results((outcome) => this.onFault(outcome));
  readonly servers: ServerHooks[] = [];
  readonly wait: Wait;
  readonly runner: Runner;
  readonly work: RunningWork;
  readonly outgoing: Outgoing;
  readonly sinks = new Sinks(this);
  readonly hooks: NestHooks;
  readonly integrations: Integrations;
  readonly process: ProcessMember;
  readonly audit?: Audit;

  private finish!: (report: Promise<ShutdownReport>) => void;
  readonly finished = new Promise<ShutdownReport>((resolve) => (this.finish = resolve));
  private readonly stop = new AbortController();
  readonly stopSignal: AbortSignal = this.stop.signal;

  private readonly boot: Boot;
  private readonly watchMode = new WatchMode();
  private readonly apps: NestApp[] = [];
  private readonly setUp: SetUp;
  private stopFollowingWork?: () => void;

  constructor(
    readonly container: Container,
    readonly disabled: ReadonlySet<string>,
    added: readonly Integration[],
    readonly clock: Clock,
  ) {
    this.wait = createWait(clock, (name, ms) =>
      this.results.record(outcomeOf({ name, priority: 0 }, ms, { pending: [] })),
    );
    this.ports = new Ports(this.patches, clock);
    this.runner = new Runner(clock, this.results);
    this.work = new RunningWork(this);
    this.outgoing = new Outgoing(this.work.outgoing, clock);
    this.hooks = new NestHooks(this);
    this.integrations = new Integrations(this);
    this.process = new ProcessMember(this);
    this.setUp = new SetUp(this, added);
    this.boot = new Boot(
      this.stage,
      () => this.onInit(),
      () => this.onInitEnd(),
    );
    if (this.journal.isOn) this.audit = new Audit(this.patches, clock);

    // Every request and job may listen to it.
    setMaxListeners(0, this.stopSignal);
    if (this.watchMode.isOn()) this.ports.addAllOpened();
    this.patches.onRestore(() => this.work.ledger.enter('closed'));
    this.patches.onRestore(trackedCalls.addApp(this.work.tracked));
    this.servers.push(...SERVERS.map((server) => server.create(this)));
    for (const { name, factories } of INTEGRATIONS) {
      if (factories && !disabled.has(name)) container.wrapFactories(factories, this.patches);
    }
    this.patches.onRestore(watchApps(container.key, (app) => this.onApp(app)));
    this.add('lastSearch', {
      name: 'last search',
      quiet: true,
      timesItself: true,
      needsMs: () => 0,
      run: () => this.setUp.rescan(),
    });
  }

  get hasApp(): boolean {
    return this.apps.length > 0;
  }

  get reason(): string {
    return this.run?.reason ?? '';
  }

  get elapsedMs(): number {
    return this.run ? this.clock.now() - this.run.startedAt : 0;
  }

  enter(stage: State['shutdown']): void {
    this.stage.shutdown = stage;
  }

  /** Returns a function that removes it. */
  add(slot: Slot, task: Task, priority?: number): () => void {
    return this.runner.add(Object.assign(task, placeOf(slot, priority)));
  }

  /** For an error that belongs to no drain. Before a shutdown it does nothing. */
  fault(name: string, thrown: unknown): void {
    if (this.run) this.results.recordStray(outcomeOf({ name, priority: 0 }, 0, { thrown }));
  }

  /** Starts the shutdown, unless something else has. One that `app.close()` began can still come to end the process. */
  begin(reason: string, signal?: string): void {
    if (ending.done && this.state.ending === 'close') this.stage.ending = this.endingBy(signal);
    if (this.run) return;
    this.stopFollowingWork?.();
    const { boot, ending: how } = this.state;
    const isBalanced = how !== 'close' && how !== 'restart' && boot === 'booted';
    const delays = isBalanced && this.servers.some((one) => one.listens?.());
    const run = (this.run = new ShutdownRun(
      reason,
      delays ? this.settings.delayMs : undefined,
      this,
    ));
    this.signal = signal;
    this.enter('draining');
    // A watcher starts the next process without waiting for this one.
    if (how === 'restart') this.ports.releaseAll();
    else this.ports.releaseOnDemand();
    this.setUp.stopIntake();
    this.stop.abort(new Error('The app is shutting down'));

    if (boot === 'running' || (boot === 'not started' && how !== 'close')) this.awaitInit();
    else this.setUp.runLate();
    this.finish(run.execute());
  }

  private endingBy(signal = ''): State['ending'] {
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
    this.boot.follow(app, this.patches);
    onSignalsEnabled(app, this.patches, (signals, listen) => {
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
    this.work.ledger.endBoot();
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
      this.stopFollowingWork = this.journal.followWork(this.clock, () => {
        const { work, providerCalls } = this.work.counts();
        return work + providerCalls > 0;
      });
    withdrawReport(this.settings.reportFile);
    const mayListen = this.servers.some((one) => one.mayListen?.() ?? one.listens?.());
    const delayMs = mayListen && !this.watchMode.isOn() ? this.settings.delayMs : 0;
    const seesWork = this.integrations.bringWork || this.servers.some((one) => one.bringsWork());
    const found = { work: seesWork, hooks: this.hooks.exist };
    describePlan(this.runner, { ...this.settings, delayMs }, found).forEach(log.info);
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
    const warning = this.watchMode.isOn('SIGUSR2') ? undefined : swallowedSignal(process.env);
    if (warning) log.warn(warning);
    this.setUp.tellServers('warn');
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

  private onFault({ report, thrown }: Outcome): void {
    const text = describeFault(report);
    log.error(text, thrown);
    this.sinks.tell(report.name, thrown ?? new Error(text));
  }
}
