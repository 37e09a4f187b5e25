import { setMaxListeners } from 'node:events';
import type { ModulesContainer } from '@nestjs/core';
import { Turn, type Drain, type Outcome } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import type { ShutdownReport } from '../engine/report.js';
import { Runner } from '../engine/runner.js';
import { INTEGRATIONS } from './built-ins.js';
import type { Host, Integration } from '../contract/integration.js';
import { resolveSettings } from '../options/settings.js';
import { ending } from '../process/ending.js';
import { Ports } from '../process/ports.js';
import { WatchMode } from '../process/watch-mode.js';
import { ProcessMember, type Drainable } from '../process/process-member.js';
import { Boot } from '../nest/boot.js';
import { log } from '../support/log.js';
import { describeFault, describePlan } from './messages.js';
import { isRepl, takeOverShutdown, watchApps, type NestApp } from '../nest/apps.js';
import { NestHooks } from '../nest/hooks.js';
import { Patches } from '../support/patches.js';
import { listProviders, ProviderIndex } from '../nest/providers.js';
import { ShutdownRun } from './shutdown-run.js';
import { clock, nextTurn } from '../support/clock.js';
import { TrackedPromises } from './running-work.js';

/** Joins one Nest container to the engine, the integrations and the process. */
export class Coordinator implements Host, Drainable {
  /** Replaced by `ShutdownModule` once the options are known. */
  settings = resolveSettings({}, {});
  isStopping = false;
  run?: ShutdownRun;
  readonly patches = new Patches();
  readonly ports = new Ports(this.patches);
  private readonly watchMode = new WatchMode();
  readonly process = new ProcessMember(this);
  private finish!: (report: Promise<ShutdownReport>) => void;
  readonly finished = new Promise<ShutdownReport>((resolve) => (this.finish = resolve));

  private readonly stop = new AbortController();
  private readonly runner = new Runner(clock, (outcome) => this.onFault(outcome));
  readonly tracked = new TrackedPromises(this);
  readonly stopSignal: AbortSignal = this.stop.signal;
  readonly deadlineSignal: AbortSignal = this.tracked.deadlineSignal;
  private readonly boot = new Boot(
    () => this.onInit(),
    (booted) => this.onInitEnd(booted),
  );
  private readonly hooks: NestHooks;
  readonly integrations: readonly Integration[];
  private readonly apps: NestApp[] = [];
  private isDiscovered = false;
  /** What Nest's hooks are given: a signal's name, or the argument of `app.close()`. */
  private signal?: string;

  constructor(
    container: object,
    readonly modules: ModulesContainer,
  ) {
    // Every request and job may listen to these.
    setMaxListeners(0, this.stopSignal, this.deadlineSignal);
    if (this.watchMode.isOn()) this.ports.addAllOpened();
    this.hooks = new NestHooks(modules, this.runner);
    this.integrations = INTEGRATIONS.map((create) => create(this));
    this.patches.onRestore(watchApps(container, (app) => this.meet(app)));
    this.add({
      name: 'Nest hooks',
      priority: Phase.Services,
      turn: Turn.BuiltIn,
      quiet: true,
      run: ({ budgetMs }) =>
        this.hooks.run(budgetMs, this.signal, () => this.tell((one) => one.beforeDispose?.())),
    });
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

  get hasApp(): boolean {
    return this.apps.length > 0;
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

  claimHook(instance: object, hook: string): void {
    this.hooks.claim(instance, hook);
  }

  fail(name: string, error: unknown): void {
    this.run?.recordError(name, error);
  }

  capture(error: unknown, drain?: string): void {
    for (const integration of this.integrations) integration.capture?.(error, drain);
  }

  /** Starts the shutdown, unless something else has. */
  begin(reason: string, signal?: string): ShutdownRun {
    if (this.run) return this.run;
    const run = (this.run = new ShutdownRun(reason, this.settings, this.runner, this.integrations));
    this.signal = signal;
    this.isStopping = true;
    this.planPorts();
    if (this.isDiscovered) this.tell((integration) => integration.stop?.());
    this.stop.abort(new Error('The app is shutting down'));

    const { state } = this.boot;
    if (state === 'running' || (state === 'not started' && this.isEnding)) this.awaitInit();
    else this.safely(() => this.discover());

    const delays =
      this.isDeploy && this.isBooted && this.integrations.some((one) => one.listens?.());
    this.finish(run.execute(delays ? this.settings.delayMs : undefined));
    return run;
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

  private meet(app: NestApp): void {
    const isConnected = (): boolean =>
      !this.isStopping && this.apps.some((one) => one.getMicroservices?.().includes(app));
    this.apps.push(app);
    this.hooks.addApp(takeOverShutdown(app, (signal) => this.close(signal), isConnected));
    this.boot.follow(app, this.patches);
    this.patches.wrap(app, 'listenToShutdownSignals', (listen) => (signals, options) => {
      listen(signals, options);
      this.process.enableSignals(signals);
    });
    for (const integration of this.integrations) integration.meet?.(app);
  }

  /** Where Nest's own shutdown waits, whether `app.close()` or a signal started it. */
  private async close(signal?: string): Promise<void> {
    this.begin('app.close()', signal);
    await this.finished;
    await ending.done;
    this.process.release();
  }

  private async onInit(): Promise<void> {
    this.discover();
    await this.process.initStarted();
    if (this.isStopping) return;
    for (const integration of this.integrations) integration.start?.();
  }

  private onInitEnd(booted: boolean): void {
    this.process.initEnded(booted && !this.apps.some(isRepl));
    if (!booted || this.isStopping) return;
    const seesWork = this.runner.plan.some(
      ({ name, priority, turn }) =>
        turn === Turn.BuiltIn && priority < Phase.Services && name !== 'tracked promises',
    );
    const delayMs = this.watchMode.isOn() ? 0 : this.settings.delayMs;
    log.info(describePlan(this.runner, { ...this.settings, delayMs }, seesWork));
  }

  private discover(): void {
    if (this.isDiscovered) return;
    this.isDiscovered = true;
    const providers = new ProviderIndex(listProviders(this.modules));
    for (const integration of this.integrations) integration.discover?.(providers);
    if (this.isStopping) this.tell((integration) => integration.stop?.());
  }

  private awaitInit(): void {
    this.add({
      name: 'init',
      priority: 0,
      turn: Turn.Before,
      run: async ({ signal }) => {
        const discover = (): void => this.safely(() => this.discover());
        signal.onabort = discover;
        await this.boot.awaitEnd();
        discover();
        await nextTurn();
      },
    });
  }

  private tell(act: (integration: Integration) => void): void {
    for (const integration of this.integrations) this.safely(() => act(integration));
  }

  /** During a shutdown, an integration that throws is reported and stops no other. */
  private safely(act: () => void): void {
    try {
      act();
    } catch (error) {
      this.run?.recordError('ShutdownModule', error);
    }
  }

  private onFault({ report, thrown }: Outcome): void {
    const text = describeFault(report);
    log.error(text, thrown);
    this.capture(thrown ?? new Error(text), report.name);
  }
}
