import type { Provider } from '../nest/container.js';
import type { Settings } from '../options/settings.js';
import { Patches } from '../support/patches.js';
import type { Calls } from './calls.js';
import { isTracked } from './marks.js';
import { asyncMethodsOf } from './methods.js';
import { isWrapped, wrapOnInstance } from './wrapper.js';

/** Whether its methods can be watched: it is a singleton, and Nest built it from a class. */
export function isWatchable(provider: Provider): provider is Provider & { prototype: object } {
  // The calls of `ResumableJobs` are the jobs themselves.
  const { isOfClass, requestScoped, prototype, token } = provider;
  return isOfClass && !requestScoped && prototype !== null && token !== 'ResumableJobs';
}

/** `trackProviders`: wraps the `async` methods of providers, while it is switched on. */
export class ProviderCalls {
  private readonly providers = new Map<Provider & { prototype: object }, boolean>();
  private patches?: Patches;

  constructor(
    private readonly calls: Calls,
    private readonly options: NonNullable<Settings['trackProviders']>,
  ) {}

  /** The `process` of a worker is its job, and is awaited as that. */
  add(provider: Provider, isWorker: boolean): void {
    if (!isWatchable(provider) || this.options.except.includes(provider.prototype.constructor))
      return;
    this.providers.set(provider, isWorker);
    if (this.patches) this.wrap(provider, isWorker, this.patches);
  }

  switchOn(): void {
    if (this.patches) return;
    const patches = (this.patches = new Patches());
    this.providers.forEach((isWorker, provider) => this.wrap(provider, isWorker, patches));
  }

  switchOff(): void {
    this.patches?.restore();
    this.patches = undefined;
  }

  private wrap(
    provider: Provider & { prototype: object },
    isWorker: boolean,
    patches: Patches,
  ): void {
    const { instance, prototype } = provider;
    for (const key of asyncMethodsOf(prototype)) {
      const isCovered =
        isWrapped(instance, key) || isTracked(Reflect.get(prototype, key) as object);
      // A method that the constructor has bound may be a listener, which `off()` must find again.
      const isBound = this.options.afterHooks && Object.hasOwn(instance, key);
      if (isCovered || isBound || (isWorker && key === 'process')) continue;
      wrapOnInstance(
        provider,
        key,
        patches,
        this.calls.observe(`${prototype.constructor.name}.${key}`),
      );
    }
  }
}
