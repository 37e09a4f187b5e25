import type { Provider } from '../nest/container.js';
import type { Settings } from '../options/settings.js';
import { classOf } from '../support/objects.js';
import { Patches } from '../support/patches.js';
import type { Calls } from './calls.js';
import { isTracked } from './marks.js';
import { asyncMethodsOf } from './methods.js';
import { isWrapped, wrapOnInstance } from './wrapper.js';

type Watchable = Provider & { prototype: object };

/** Whether its methods can be watched: it is a singleton, and Nest built it from a class. */
export function isWatchable(provider: Provider): provider is Watchable {
  // The calls of `ResumableJobs` are the jobs themselves.
  const { isOfClass, requestScoped, prototype, token } = provider;
  return isOfClass && !requestScoped && prototype !== null && token !== 'ResumableJobs';
}

/** `trackProviders`: wraps the `async` methods of providers, while it is switched on. */
export class ProviderCalls {
  private readonly providers: [provider: Watchable, isWorker: boolean][] = [];
  private patches?: Patches;

  constructor(
    private readonly calls: Calls,
    private readonly options: NonNullable<Settings['trackProviders']>,
  ) {}

  /** The `process` of a worker is its job, and is awaited as that. */
  add(provider: Provider, isWorker: boolean): void {
    if (!isWatchable(provider) || this.options.except.includes(classOf(provider.prototype))) return;
    this.providers.push([provider, isWorker]);
    if (this.patches) this.wrap(provider, isWorker, this.patches);
  }

  switchOn(): void {
    if (this.patches) return;
    const patches = (this.patches = new Patches());
    for (const [provider, isWorker] of this.providers) this.wrap(provider, isWorker, patches);
  }

  switchOff(): void {
    this.patches?.restore();
    this.patches = undefined;
  }

  private wrap(provider: Watchable, isWorker: boolean, patches: Patches): void {
    const { instance, prototype } = provider;
    const owner = String(Reflect.get(classOf(prototype), 'name'));
    for (const key of asyncMethodsOf(prototype)) {
      // A method that the constructor has bound may be a listener, which `off()` must find again.
      if (Object.hasOwn(instance, key) && (this.options.afterHooks || isWrapped(instance, key)))
        continue;
      if (isTracked(Reflect.get(prototype, key) as object) || (isWorker && key === 'process'))
        continue;
      wrapOnInstance(provider, key, patches, this.calls.observe(`${owner}.${key}`));
    }
  }
}
