import type {
  Context,
  Integration,
  Resource,
  Source,
  Work,
} from '../../../kit/src/contract/built-in.js';
import { Finder } from '../discovery/finder.js';
import { sum } from '../engine/budget.js';
import { describeError } from '../../../kit/src/contract/report.js';
import type { WorkGroup } from '../engine/work.js';
import type { Task } from '../engine/drain.js';
import type { Container, Provider } from '../nest/container.js';
import { marksOf } from '../options/drain-marks.js';
import { log } from '../../../kit/src/log.js';
import { Patches } from '../../../kit/src/patches.js';
import { trackResultForLibrary } from '../tracking/track-result.js';
import { trackHandlers } from '../tracking/handlers.js';
import { ManagedResource, type ResourceNeeds } from './resources.js';
import type { Sinks } from './sinks.js';
import type { WorkWaits } from './work-waits.js';

interface Needs extends ResourceNeeds {
  readonly container: Container;
  readonly waits: WorkWaits;
  readonly sinks: Sinks;
  readonly whenListenerMayExit: Context['whenListenerMayExit'];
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
  private readonly duringBoot = new Patches();
  private isStopped = false;

  constructor(private readonly app: Needs) {
    this.finder = new Finder(app.container);
  }

  /** Returns the providers that are new since the last scan. */
  scan(): Provider[] {
    return this.finder.scan();
  }

  /** A user's own integration is strict: its error fails the boot, where a built-in one's is logged. */
  setUp(integration: Integration, isStrict = false): void {
    const { name } = integration;
    const guard = (act: () => void): void => this.guard(name, act, isStrict);
    const { app, finder } = this;
    const context: Context = {
      get isStopping() {
        return app.state.isStopping;
      },
      state: app.state,
      wait: app.steps.wait,
      use: (name) => ({ name, beganAt: this.isBooting ? 'boot' : app.clock.now() }),
      atSignal: (callback) =>
        this.atSignal(() => guard(() => callback(() => app.work.whenCurrentEnded()))),
      delay: (option, ms) => this.raiseDelay(option, ms),
      whenListenerMayExit: app.whenListenerMayExit,
      expose: (instance, label) => finder.expose(instance, label),
      each(match, adopt) {
        const find = (): object[] => {
          let found: object[] = [];
          guard(() => (found = [...(match.in?.() ?? [])]));
          return found;
        };
        finder.each(name, { ...match, in: match.in && find }, (...found) =>
          guard(() => adopt(...found)),
        );
      },
      source: (source) => this.addSource(source, guard),
      resource: (resource) => {
        for (const [owner, field] of resource.owns ?? []) finder.seal(owner, field);
        this.resources.push(new ManagedResource(resource, app, guard));
      },
      sink: (sink) => app.sinks.add(sink),
      wrap: app.patches.wrap.bind(app.patches),
      listen: (emitter, event, listener) => app.patches.listen(emitter, event, listener),
      fault: (what, error) => app.steps.fault(what, error),
    };
    guard(() => integration.setup(context));
  }

  /** The waits for the users of what nobody has closed. */
  lastWaits(): Task[] {
    return this.resources.flatMap((resource) => resource.lastWait() ?? []);
  }

  ownerOf(socket: object): string | undefined {
    return this.resources.map((resource) => resource.nameIfOwnerOf(socket)).find(Boolean);
  }

  adviseOnUnclosed(): string[] {
    return this.resources.flatMap((resource) => resource.adviseOnClose(this.finder));
  }

  unrefIdleResources(): void {
    this.resources.forEach((resource) => resource.unrefIdle());
  }

  endSetUp(providers: readonly Provider[]): void {
    this.finder.keepOnlyProviders();
    if (this.app.state.boot === 'running') this.finder.searchDuringInit(providers, this.duringBoot);
    this.app.patches.onRestore(() => this.endInit());
  }

  endInit(): void {
    this.duringBoot.restore();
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
      if (this.app.state.isStopping) return this.app.steps.fault(name, cause);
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

  private raiseDelay(option: string, wantedMs: number): void {
    const { settings } = this.app.state;
    const freeMs = settings.graceMs - sum(Object.values(settings.phaseTimeouts));
    const delayMs = Math.max(
      settings.delayMs,
      wantedMs < freeMs ? wantedMs : Math.floor(freeMs / 2),
    );
    this.app.state.settings = { ...settings, delayMs };
    if (wantedMs < freeMs) return;
    log.warn(
      `${option} (${wantedMs}) leaves no time to drain within graceMs (${settings.graceMs}), ` +
        `so the delay is only ${delayMs}. Lower it, or raise graceMs.`,
    );
  }

  private addSource(source: Source, guard: (act: () => void) => void): Work {
    const { app } = this;
    const { name, owner, handlers } = source;
    const areListeners = handlers && !owner;
    const group = app.work.addGroup(areListeners ? 'event listener' : 'work');
    const prototype = owner && this.finder.providerOf(owner)?.prototype;
    const mark = prototype ? marksOf(prototype)?.get(undefined) : undefined;
    if (owner) this.owners.add(owner);
    this.bringWork ||= source.stop !== undefined;

    if (source.countRunning) app.summary.addCounter(() => source.countRunning?.() ?? 0);
    if (source.stop) this.addStop(source, group);
    const timeoutMs = app.state.settings.graceMs === Infinity ? undefined : mark?.timeoutMs;
    app.waits.add('work', group, { name: mark?.name ?? name, timeoutMs }, mark?.priority);
    if (handlers) {
      if (owner) trackHandlers({ instance: owner }, handlers, group, app.patches);
      else
        this.finder.each(name, { has: [], requestScoped: true }, (instance, _label, found) =>
          guard(
            () =>
              found.isProvider &&
              trackHandlers({ ...found, instance }, handlers, group, app.patches),
          ),
        );
    }
    if (source.close) {
      const connection: Resource = {
        name: `${name} connection`,
        phase: 'connections',
        timeoutMs: source.timeoutMs,
        waitsFor: source.waitsFor,
        close: () => source.close?.(),
        cut: () => source.cut?.(),
      };
      this.resources.push(new ManagedResource(connection, app, guard, true));
    }
    return {
      signal: group.signal,
      begin: (unit) => group.begin(unit),
      run: (unit, task) => trackResultForLibrary(group, unit, task(group.signal)),
      settled: () => app.work.waitFor(group),
    };
  }

  /** A stop is work, since a long poll that it waits for may bring a last message. */
  private addStop(source: Source, group: WorkGroup): void {
    const { app } = this;
    const stop = (): void => {
      const stopped = new Promise((resolve) => resolve(source.stop?.()));
      group.trackUntil(
        { name: 'its stop' },
        stopped.catch((error: unknown) => app.steps.fault(source.name, error)),
      );
    };
    if (source.stopsAt === 'intake')
      app.steps.add('intake', { name: source.name, quiet: true, run: stop });
    else this.atSignal(stop);
  }

  private atSignal(callback: () => void): void {
    // Never at once, since a `stop` may use what its integration makes of the result.
    if (this.isStopped) void Promise.resolve().then(callback);
    else this.stops.push(callback);
  }
}
