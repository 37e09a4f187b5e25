import type { Integration } from '../../../kit/src/contract/built-in.js';
import type { Provider } from '../nest/container.js';
import { log } from '../../../kit/src/log.js';
import { ProviderCalls } from '../tracking/provider-calls.js';
import { trackedCalls } from '../tracking/tracked-calls.js';
import { INTEGRATIONS } from './built-ins.js';
import type { Coordinator } from './coordinator.js';
import { addDecoratedDrains } from './decorated-drains.js';
import { bootWarnings } from './messages.js';

/** Shows an app's providers to the servers, the integrations and the decorators, as they appear. */
export class SetUp {
  private isDone = false;
  private providerCalls?: ProviderCalls;
  private tracksByDefault = false;

  constructor(
    private readonly host: Coordinator,
    /** The user's own integrations. */
    private readonly added: readonly Integration[],
  ) {}

  /** Throws for a `@DrainPriority`, or an integration of the user's, that cannot work. */
  run(): void {
    if (this.isDone) return;
    this.isDone = true;
    const { integrations, servers, settings, disabled, container, patches } = this.host;
    bootWarnings(settings).forEach(log.warn);
    this.trackProviders();
    const providers = integrations.scan();
    for (const server of servers)
      integrations.setUp({ name: 'server', setup: (context) => server.setup?.(context) });
    for (const one of INTEGRATIONS) if (!disabled.has(one.name)) integrations.setUp(one);
    for (const one of this.added) integrations.setUp(one, true);
    integrations.endSetUp(providers);
    container.onLazyLoad(patches, () => this.rescan());
    if (this.host.run) this.stopIntake();
    providers.forEach((provider) => this.addDrainsOf(provider));
    this.providerCalls?.warnOfUnknownNames();
  }

  /** Only a deploy awaits these calls, so an app that hears no signal needs no wrapper. */
  trackCallsByDefault(isOn: boolean): void {
    this.tracksByDefault = isOn;
    if (!this.host.settings.trackProviders?.afterHooks) return;
    this.providerCalls?.[isOn ? 'switchOn' : 'switchOff']();
  }

  /** For a shutdown that comes before init, or in its place. Never throws. */
  runLate(): void {
    this.host.integrations.guard('ShutdownModule', () => this.run());
  }

  /** Never throws, since the shutdown itself calls it. */
  rescan(): void {
    const { integrations } = this.host;
    integrations.guard('search', () => {
      for (const provider of integrations.scan())
        integrations.guard('@DrainPriority', () => this.addDrainsOf(provider));
    });
  }

  /** Before the set-up there is nothing to stop, and the set-up then does it. */
  stopIntake(): void {
    if (!this.isDone) return;
    this.host.integrations.stopSources();
    this.tellServers('stop');
    this.rescan();
  }

  tellServers(moment: 'warn' | 'stop'): void {
    const { integrations, servers } = this.host;
    for (const server of servers) integrations.guard('server', () => server[moment]?.());
  }

  private trackProviders(): void {
    const { settings, work, patches } = this.host;
    if (!settings.trackProviders) return;
    const { afterHooks } = settings.trackProviders;
    if (!afterHooks) work.waits.awaitCallsAsWork();
    const calls = new ProviderCalls(work.providerCalls, settings.trackProviders);
    this.providerCalls = calls;
    if (!afterHooks || this.tracksByDefault) calls.switchOn();
    patches.onRestore(() => calls.switchOff());
  }

  private addDrainsOf(provider: Provider): void {
    const { host } = this;
    trackedCalls.assign(provider.instance, host.work.tracked);
    host.hooks.note(provider);
    const ownsWork = host.integrations.owners.has(provider.instance);
    addDecoratedDrains(provider, ownsWork, host);
    this.providerCalls?.add(provider, ownsWork);
    host.audit?.watch(provider);
  }
}
