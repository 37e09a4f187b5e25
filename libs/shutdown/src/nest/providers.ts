import type { ModulesContainer } from '@nestjs/core';

type Module = NonNullable<ReturnType<ModulesContainer['get']>>;
export type Wrapper = NonNullable<ReturnType<Module['providers']['get']>>;

export interface Provider {
  readonly instance: object;
  readonly wrapper: Wrapper;
  /** Nest holds only a placeholder for such a provider, and calls none of its hooks. */
  readonly requestScoped: boolean;
}

/** Every instance that Nest calls hooks on: providers, controllers, enhancers and middleware. */
export function listProviders(modules: ModulesContainer): Provider[] {
  const found = new Map<unknown, Provider>();
  for (const { providers, controllers, injectables, middlewares } of modules.values()) {
    for (const group of [providers, controllers, injectables, middlewares]) {
      for (const wrapper of group.values() as Iterable<Wrapper>) {
        const requestScoped = !wrapper.isDependencyTreeStatic();
        const hosts =
          wrapper.isTransient && !requestScoped ? wrapper.getStaticTransientInstances() : [wrapper];
        for (const host of hosts) {
          const instance: unknown = host?.instance;
          if (Object(instance) !== instance || found.has(instance)) continue;
          found.set(instance, { instance: instance as object, wrapper, requestScoped });
        }
      }
    }
  }
  return [...found.values()];
}

export function className({ instance, wrapper }: Provider): string {
  const name = prototypesOf(instance)[0]?.constructor.name;
  return name || String(wrapper.name);
}

export function prototypesOf(instance: object): object[] {
  const chain: object[] = [];
  let prototype = Reflect.getPrototypeOf(instance);
  // The last link is some realm's Object.prototype.
  while (prototype && Reflect.getPrototypeOf(prototype)) {
    chain.push(prototype);
    prototype = Reflect.getPrototypeOf(prototype);
  }
  return chain;
}

/**
 * Finds peers' objects by the name of their class or of a base class. That needs no import of
 * an optional peer, holds across its CommonJS and ESM copies, and reads no property of a
 * provider, which may be a proxy that throws.
 */
export class ProviderIndex {
  private readonly byClass = new Map<string, Provider[]>();

  constructor(readonly all: readonly Provider[]) {
    for (const provider of all) {
      for (const { constructor } of prototypesOf(provider.instance)) {
        const known = this.byClass.get(constructor.name);
        if (known) known.push(provider);
        else this.byClass.set(constructor.name, [provider]);
      }
    }
  }

  named(name: string): readonly Provider[] {
    return this.byClass.get(name) ?? [];
  }

  /** `member` tells a peer's class from one of the app's that has the same name. */
  instances<T extends object>(name: string, member: keyof T & string): T[] {
    return this.named(name)
      .filter(({ instance, requestScoped }) => !requestScoped && member in instance)
      .map(({ instance }) => instance as T);
  }
}
