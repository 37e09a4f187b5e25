import { types } from 'node:util';
import { LazyModuleLoader, type ModuleRef, type ModulesContainer } from '@nestjs/core';
import type { Integration } from '../../../kit/src/contract/built-in.js';
import type { Patches } from '../../../kit/src/patches.js';

type Module = NonNullable<ReturnType<ModulesContainer['get']>>;
type Wrapper = NonNullable<ReturnType<Module['providers']['get']>>;

export interface Provider {
  readonly instance: object;
  /** That of its class, which a proxy such as Prisma's client does not show. */
  readonly prototype: object | null;
  /** Its token, or the name of the class that is its token. */
  readonly token: string;
  /** Nest holds only an empty object for such a provider, and calls none of its hooks. */
  readonly requestScoped: boolean;
  /** Whether Nest built it from a class, and not from a value or a factory. */
  readonly isOfClass: boolean;
  /** Whether its module was loaded after the boot had begun. */
  readonly isLazy: boolean;
}

export function className({ prototype, token }: Provider): string {
  const isPlain = !prototype || !Reflect.getPrototypeOf(prototype);
  return (!isPlain && prototype.constructor.name) || token;
}

function prototypeOf(instance: object, { metatype, inject }: Wrapper): object | null {
  if (!types.isProxy(instance)) return Reflect.getPrototypeOf(instance);
  if (metatype && !inject) return metatype.prototype as object;
  try {
    const prototype: unknown = instance.constructor.prototype;
    return typeof prototype === 'object' && !types.isProxy(prototype) ? prototype : null;
  } catch {
    // A proxy for something of the current request throws outside of one.
    return null;
  }
}

/** The modules and providers of an app. Several apps may share them, as in a hybrid app. */
export class Container {
  /** What an app has as its `container`. */
  readonly key: { getModules(): ModulesContainer };
  private readonly modules: ModulesContainer;
  private readonly eager: ReadonlySet<Module>;
  private readonly listed = new Set<Module>();
  /** While a module is loading, Nest holds empty objects in place of its providers. */
  private loading?: { count: number; before: Module[] };

  constructor(moduleRef: ModuleRef) {
    this.key = Reflect.get(moduleRef, 'container') as Container['key'];
    this.modules = this.key.getModules();
    this.eager = new Set(this.modules.values());
  }

  /** Nest's own providers lead to these, and through them to every provider again. */
  isPartOfNest(object: object): boolean {
    return (
      object === this.key || this.eager.has(object as Module) || this.listed.has(object as Module)
    );
  }

  countModulesWith(token: string): number {
    return [...this.modules.values()].filter(({ providers }) => providers.has(token)).length;
  }

  /** Every instance that can have hooks: providers, controllers, enhancers and middleware. */
  providers(): Provider[] {
    return this.providersOf(this.loadedModules());
  }

  /** Those of the modules that have been loaded since the last call. */
  newProviders(): Provider[] {
    const modules = this.loadedModules().filter((module) => !this.listed.has(module));
    modules.forEach((module) => this.listed.add(module));
    return this.providersOf(modules);
  }

  private loadedModules(): Module[] {
    return this.loading?.before ?? [...this.modules.values()];
  }

  private providersOf(modules: readonly Module[]): Provider[] {
    const found = new Map<unknown, Provider>();
    for (const module of modules) {
      const isLazy = !this.eager.has(module);
      const add = (instance: object, wrapper: Wrapper, requestScoped: boolean): void => {
        if (Object(instance) !== instance || found.has(instance)) return;
        const prototype = prototypeOf(instance, wrapper);
        const token = String(wrapper.name);
        const isOfClass = Boolean(wrapper.metatype) && !wrapper.inject;
        found.set(instance, { instance, prototype, token, requestScoped, isOfClass, isLazy });
      };
      const addInstances = (wrapper: Wrapper): void => {
        const requestScoped = !wrapper.isDependencyTreeStatic();
        if (!wrapper.isTransient || requestScoped)
          return add(wrapper.instance as object, wrapper, requestScoped);
        for (const host of wrapper.getStaticTransientInstances())
          add(host?.instance as object, wrapper, false);
      };
      const { providers, controllers, injectables, middlewares } = module;
      for (const group of [providers, controllers, injectables, middlewares])
        group.forEach(addInstances);
    }
    return [...found.values()];
  }

  /** Calls back after each module that is loaded lazily. */
  onLazyLoad(patches: Patches, callback: () => void): void {
    for (const { providers } of this.modules.values()) {
      const loader = providers.get(LazyModuleLoader)?.instance as LazyModuleLoader | undefined;
      if (!loader) continue;
      patches.wrap(loader, 'load', (load) => (...args) => {
        this.loading ??= { count: 0, before: [...this.modules.values()] };
        const { loading } = this;
        loading.count++;
        return load(...args).finally(() => {
          if (--loading.count === 0) this.loading = undefined;
          // An app may load a module that it has already on every request.
          if (this.modules.size !== loading.before.length && !this.loading) callback();
        });
      });
    }
  }

  wrapFactories(
    { tokenPrefix, wrap }: NonNullable<Integration['factories']>,
    patches: Patches,
  ): void {
    for (const { providers } of this.modules.values()) {
      providers.forEach((wrapper, token) => {
        if (typeof token !== 'string' || !token.startsWith(tokenPrefix)) return;
        const factory = wrapper.inject && (wrapper.metatype as ((options: never) => object) | null);
        if (factory) patches.set(wrapper, 'metatype', wrap(factory, token));
      });
    }
  }

  /** A frozen value cannot be patched, so Nest is handed an object that inherits from it. */
  standInFor(frozen: object, patches: Patches): object {
    const standIn = Object.create(frozen) as object;
    for (const { providers } of this.modules.values()) {
      for (const wrapper of providers.values()) {
        if (wrapper.instance === frozen) patches.set(wrapper, 'instance', standIn);
      }
    }
    return standIn;
  }
}
