import type { Context, Integration, Resource, Source, Work } from '../contract/built-in.js';
import { Turn, type Drain } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { describeError } from '../engine/report.js';
import type { Provider } from '../nest/container.js';
import type { NestHooks } from '../nest/hooks.js';
import { marksOf } from '../options/drain-marks.js';
import type { Core } from '../servers/server.js';
import { LAST_DELIVERY_CAP_MS, within } from '../support/clock.js';
import { log } from '../support/log.js';
import { Finder } from './finder.js';
import { ManagedResource } from './resources.js';
import type { Sinks } from './sinks.js';

export interface IntegrationHost extends Core {
  readonly hooks: NestHooks;
  readonly sinks: Sinks;
}

/** The core's side of the contract: it turns what integrations declare into steps, and guards each call. */
export class Integrations {
  /** Whether any source can bring work in by itself. */
  bringWork = false;
  /** The providers whose `@DrainPriority` belongs to a source. */
  readonly owners = new Set<object>();
  /** True until the search that ends the boot is done. */
  isBooting = true;
  private readonly finder: Finder;
  private readonly resources: ManagedResource[] = [];
  private readonly stops: (() => void)[] = [];
  private isStopped = false;

  constructor(private readonly host: IntegrationHost) {
    this.finder = new Finder(host.container);
  }

  /** Returns the providers that are new since the last scan. */
  scan(): Provider[] {
    return this.finder.scan();
  }

  /** A user's own integration is strict: its error fails the boot, where a built-in one's is logged. */
  setUp(integration: Integration, isStrict = false): void {
    const { name } = integration;
    const guard = (act: () => void): void => this.guard(name, act, isStrict);
    const { host, finder } = this;
    const context: Context = {
      get isStopping() {
        return host.isStopping;
      },
      get isBooted() {
        return host.isBooted;
      },
      get isRunningHooks() {
        return host.hooks.isRunning;
      },
      expose: (instance, label) => finder.expose(instance, label),
      each(match, adopt) {
        const find = (): object[] => {
          let found: object[] = [];
          guard(() => (found = [...(match.in?.() ?? [])]));
          return found;
        };
        finder.each({ ...match, in: match.in && find }, (...found) => guard(() => adopt(...found)));
      },
      source: (source) => this.addSource(source, guard),
      resource: (resource) => {
        for (const [owner, field] of resource.owns ?? []) finder.seal(owner, field);
        this.resources.push(new ManagedResource(resource, host, guard));
      },
      sink: (sink) => host.sinks.add(sink),
      wrap: (target, key, make) => void host.patches.wrap(target, key, make),
      listen: (emitter, event, listener) => host.patches.listen(emitter, event, listener),
      fault: (what, error) => host.fault(what, error),
    };
    guard(() => integration.setup(context));
  }

  /** The drains for what nobody has closed. */
  lastCloses(mustStayOpen: boolean): Drain[] {
    return this.resources.flatMap((resource) => resource.lastClose(mustStayOpen) ?? []);
  }

  endSetUp(): void {
    this.finder.keepOnlyProviders();
  }

  stopSources(): void {
    this.isStopped = true;
    for (const stop of this.stops.splice(0)) stop();
  }

  /** An integration that throws stops no other, and never the shutdown. */
  guard(name: string, act: () => void, isStrict = false): void {
    try {
      act();
    } catch (cause) {
      if (this.host.isStopping) return this.host.fault(name, cause);
      const { message } = describeError(cause);
      if (!isStrict || !this.isBooting)
        return log.error(
          `The ${name} integration failed, so its library may not be drained: ${message}`,
          cause,
        );
      const prefix = `ShutdownModule: the ${name} integration failed: `;
      throw message.startsWith(prefix) ? cause : new Error(prefix + message, { cause });
    }
  }

  private addSource(source: Source, guard: (act: () => void) => void): Work {
    const { host } = this;
    const work = host.addWork();
    const prototype = source.owner && this.finder.providerOf(source.owner)?.prototype;
    const mark = prototype ? marksOf(prototype)?.get(undefined) : undefined;
    if (source.owner) this.owners.add(source.owner);
    this.bringWork ||= source.stop !== undefined;

    let stopped: Promise<unknown> | undefined;
    const stop = (): void => {
      stopped = new Promise((resolve) => resolve(source.stop?.())).catch((error: unknown) =>
        host.fault(source.name, error),
      );
    };
    // Never at once, since `stop` may use what its integration makes of the result.
    if (source.stopsAt === 'intake')
      host.add({
        name: source.name,
        priority: Phase.Intake,
        turn: Turn.BuiltIn,
        quiet: true,
        run: stop,
      });
    else if (this.isStopped) queueMicrotask(stop);
    else this.stops.push(stop);

    work.awaitIn({
      name: mark?.name ?? source.name,
      priority: mark?.priority ?? Phase.Jobs,
      turn: Turn.BuiltIn,
      timeoutMs: host.settings.graceMs === Infinity ? undefined : mark?.timeoutMs,
      async run(settled, { budgetMs }) {
        await settled();
        if (!source.stop || !stopped) return;
        await within(Math.min(LAST_DELIVERY_CAP_MS, budgetMs / 2), stopped);
        await settled();
      },
    });
    if (source.close) {
      const connection: Resource = {
        name: `${source.name} connection`,
        phase: 'connections',
        timeoutMs: source.timeoutMs,
        waitsFor: source.waitsFor,
        close: () => source.close?.(),
        cut: () => source.cut?.(),
      };
      this.resources.push(new ManagedResource(connection, host, guard, true));
    }
    return work;
  }
}
