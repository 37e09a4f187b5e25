import type { WorkGroup } from '../engine/work.js';
import type { Provider } from '../nest/container.js';
import { show } from '../options/checks.js';
import type { Settings } from '../options/settings.js';
import { log } from '../../../kit/src/log.js';
import { classOf } from '../../../kit/src/objects.js';
import { Patches } from '../../../kit/src/patches.js';
import { countCalls } from './calls.js';
import { isTrackedHandler } from './handlers.js';
import { isTracked } from './marks.js';
import { asyncMethodsOf } from './methods.js';
import { watchMethod, type Watchable } from './watch-method.js';

/** Whether its methods can be watched, which they can if Nest builds it from a class. */
export function isWatchable(provider: Provider): provider is Provider & Watchable {
  // The calls of `ResumableJobs` are the jobs themselves.
  return provider.isOfClass && provider.prototype !== null && provider.token !== 'ResumableJobs';
}

export const classNameOf = ({ prototype }: Watchable): string =>
  String(Reflect.get(classOf(prototype), 'name'));

/** `trackProviders`: wraps the `async` methods of providers, while it is switched on. */
export class ProviderCalls {
  private readonly providers: [provider: Watchable, isWorker: boolean][] = [];
  /** The names in `except` that have fitted no provider so far. */
  private readonly unknownNames: Set<string>;
  private patches?: Patches;

  constructor(
    private readonly group: WorkGroup,
    private readonly options: NonNullable<Settings['trackProviders']>,
  ) {
    this.unknownNames = new Set(options.except.filter((one) => typeof one === 'string'));
  }

  /** The `process` of a worker is its job, and is awaited as that. */
  add(provider: Provider, isWorker: boolean): void {
    if (!isWatchable(provider)) return;
    const owner = classNameOf(provider);
    for (const name of this.unknownNames) {
      const key = name.startsWith(`${owner}.`) ? name.slice(owner.length + 1) : undefined;
      if (key === undefined ? name === owner : key in provider.prototype)
        this.unknownNames.delete(name);
    }
    if (this.options.except.some((one) => one === owner || one === classOf(provider.prototype)))
      return;
    this.providers.push([provider, isWorker]);
    if (this.patches) this.wrap(provider, isWorker, this.patches);
  }

  warnOfUnknownNames(): void {
    for (const name of this.unknownNames) {
      log.warn(
        `trackProviders.except has ${show(name)}, which fits no provider that is loaded at boot. ` +
          "Write it as the log prints it, like 'Poller' or 'Poller.sleep'.",
      );
    }
  }

  switchOn(): void {
    if (this.patches) return;
    const patches = new Patches();
    this.patches = patches;
    for (const [provider, isWorker] of this.providers) this.wrap(provider, isWorker, patches);
  }

  switchOff(): void {
    this.patches?.restore();
    this.patches = undefined;
  }

  private wrap(provider: Watchable, isWorker: boolean, patches: Patches): void {
    const { instance, prototype } = provider;
    const owner = classNameOf(provider);
    for (const key of asyncMethodsOf(prototype)) {
      const name = `${owner}.${key}`;
      if (this.options.except.includes(name) || (isWorker && key === 'process')) continue;
      // A method that the constructor has bound may be a listener, which `off()` must find again.
      if (this.options.afterHooks && Object.hasOwn(instance, key)) continue;
      if (isTracked(Reflect.get(prototype, key) as object) || isTrackedHandler(instance, key))
        continue;
      watchMethod(provider, key, patches, countCalls(this.group, instance, name));
    }
  }
}
