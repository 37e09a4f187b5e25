import type { Integration } from '../../../kit/src/contract/built-in.js';
import type { Container, Provider } from '../nest/container.js';
import { log } from '../../../kit/src/log.js';
import type { Patches } from '../../../kit/src/patches.js';
import type { ServerHooks } from '../servers/server.js';
import type { Audit } from '../tracking/audit.js';
import { ProviderCalls } from '../tracking/provider-calls.js';
import { trackedCalls } from '../tracking/tracked-calls.js';
import { addDecoratedDrains } from './decorated-drains.js';
import type { NestHooks } from './hooks.js';
import type { Integrations } from './integrations.js';
import { bootWarnings } from './messages.js';
import type { RunningWork } from './running-work.js';
import type { Basics } from './steps.js';
import type { WorkWaits } from './work-waits.js';

interface Needs extends Basics {
  readonly container: Container;
  readonly patches: Patches;
  readonly work: RunningWork;
  readonly waits: WorkWaits;
  readonly hooks: NestHooks;
  readonly integrations: Integrations;
  readonly servers: readonly ServerHooks[];
  readonly audit: Audit | undefined;
}

/** Shows an app's providers to the servers, the integrations and the decorators, as they appear. */
export class SetUp {
  private isDone = false;
  private providerCalls?: ProviderCalls;
  private tracksByDefault = false;

  constructor(
    private readonly app: Needs,
    /** The built-in integrations that are not disabled. */
    private readonly builtIn: readonly Integration[],
    /** The user's own integrations. */
    private readonly added: readonly Integration[],
  ) {}

  /** Throws for a `@DrainPriority`, or an integration of the user's, that cannot work. */
  run(): void {
    if (this.isDone) return;
    this.isDone = true;
    const { integrations, servers, state, container, patches } = this.app;
    bootWarnings(state.settings).forEach(log.warn);
    this.trackProviders();
    const providers = integrations.scan();
    for (const server of servers)
      integrations.setUp({ name: 'server', setup: (context) => server.setup?.(context) });
    for (const one of this.builtIn) integrations.setUp(one);
    for (const one of this.added) integrations.setUp(one, true);
    integrations.endSetUp(providers);
    container.onLazyLoad(patches, () => this.rescan());
    if (state.isStopping) this.stopIntake();
    providers.forEach((provider) => this.addDrainsOf(provider));
    this.providerCalls?.warnOfUnknownNames();
  }

  /** Only a deploy awaits these calls, so an app that hears no signal needs no wrapper. */
  trackCallsByDefault(isOn: boolean): void {
    this.tracksByDefault = isOn;
    if (!this.app.state.settings.trackProviders?.afterHooks) return;
    this.providerCalls?.[isOn ? 'switchOn' : 'switchOff']();
  }

  /** For a shutdown that comes before init, or in its place. Never throws. */
  runLate(): void {
    this.app.integrations.guard('ShutdownModule', () => this.run());
  }

  /** Never throws, since the shutdown itself calls it. */
  rescan(): void {
    const { integrations } = this.app;
    integrations.guard('search', () => {
      for (const provider of integrations.scan())
        integrations.guard('@DrainPriority', () => this.addDrainsOf(provider));
    });
  }

  /** Before the set-up there is nothing to stop, and the set-up then does it. */
  stopIntake(): void {
    if (!this.isDone) return;
    this.app.integrations.stopSources();
    this.tellServers('stop');
    this.rescan();
  }

  tellServers(moment: 'warn' | 'stop'): void {
    const { integrations, servers } = this.app;
    for (const server of servers) integrations.guard('server', () => server[moment]?.());
  }

  private trackProviders(): void {
    const { work, waits, patches } = this.app;
    const { settings } = this.app.state;
    if (!settings.trackProviders) return;
    const { afterHooks } = settings.trackProviders;
    if (!afterHooks) waits.awaitCallsAsWork();
    const calls = new ProviderCalls(work.providerCalls, settings.trackProviders);
    this.providerCalls = calls;
    if (!afterHooks || this.tracksByDefault) calls.switchOn();
    patches.onRestore(() => calls.switchOff());
  }

  private addDrainsOf(provider: Provider): void {
    const { app } = this;
    trackedCalls.assign(provider.instance, app.work.tracked);
    app.hooks.note(provider);
    const ownsWork = app.integrations.owners.has(provider.instance);
    addDecoratedDrains(provider, ownsWork, app);
    this.providerCalls?.add(provider, ownsWork);
    app.audit?.watch(provider);
  }
}
