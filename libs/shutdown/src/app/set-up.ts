import type { Integration } from '../contract/integration.js';
import type { Provider } from '../nest/container.js';
import type { ServerHooks } from '../servers/server.js';
import { log } from '../support/log.js';
import type { Audit } from './audit.js';
import { INTEGRATIONS } from './built-ins.js';
import { addDecoratedDrains } from './decorated-drains.js';
import type { IntegrationHost, Integrations } from './integrations.js';
import { bootWarnings } from './messages.js';
import { trackProviders } from './provider-calls.js';
import type { RunningWork } from './running-work.js';
import { trackedCalls } from './tracked-calls.js';

interface Host extends IntegrationHost {
  readonly integrations: Integrations;
  readonly servers: readonly ServerHooks[];
  readonly work: RunningWork;
  readonly audit?: Audit;
}

/** Shows an app's providers to the servers, the integrations and the decorators, as they appear. */
export class SetUp {
  private isDone = false;
  private trackCalls?: ReturnType<typeof trackProviders>;

  constructor(
    private readonly host: Host,
    /** The user's own integrations. */
    private readonly added: readonly Integration[],
  ) {}

  /** Throws for a `@DrainPriority`, or an integration of the user's, that cannot work. */
  run(): void {
    if (this.isDone) return;
    this.isDone = true;
    const { integrations, servers, settings, disabled, container, patches } = this.host;
    bootWarnings(settings).forEach(log.warn);
    if (settings.trackProviders)
      this.trackCalls = trackProviders(this.host, settings.trackProviders.except);
    const providers = integrations.scan();
    for (const server of servers)
      integrations.setUp({ name: 'server', setup: (context) => server.setup?.(context) });
    for (const one of INTEGRATIONS) if (!disabled.has(one.name)) integrations.setUp(one);
    for (const one of this.added) integrations.setUp(one, true);
    integrations.endSetUp();
    container.onLazyLoad(patches, () => this.rescan());
    if (this.host.isStopping) this.stopIntake();
    providers.forEach((provider) => this.addDrainsOf(provider));
  }

  /** For a shutdown that comes before init, or in its place. Never throws. */
  runLate(): void {
    this.host.integrations.guard('ShutdownModule', () => this.run());
  }

  rescan(): void {
    const { integrations } = this.host;
    for (const provider of integrations.scan())
      integrations.guard('@DrainPriority', () => this.addDrainsOf(provider));
  }

  /** Before the set-up there is nothing to stop, and the set-up then does it. */
  stopIntake(): void {
    if (!this.isDone) return;
    this.host.integrations.stopSources();
    this.tellServers('stop');
    this.rescan();
  }

  tellServers(moment: 'warn' | 'stop' | 'beforeDispose'): void {
    const { integrations, servers } = this.host;
    for (const server of servers) integrations.guard('server', () => server[moment]?.());
  }

  private addDrainsOf(provider: Provider): void {
    const { host } = this;
    trackedCalls.assign(provider.instance, host.work.tracked);
    const ownsWork = host.integrations.owners.has(provider.instance);
    addDecoratedDrains(provider, ownsWork, host);
    // Its calls are the jobs themselves.
    if (provider.token === 'ResumableJobs') return;
    this.trackCalls?.(provider, ownsWork);
    host.audit?.watch(provider);
  }
}
