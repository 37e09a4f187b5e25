import type { EventEmitter } from 'node:events';
import { warnMissing } from './log.js';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the only type that every function fits
export type AnyFunction = (...args: any[]) => any;

/**
 * For each replacement that has been restored but could not be taken off, the property that it had
 * replaced. Whoever patched on top of it puts that property back in its place.
 */
const retired = new WeakMap<object, PropertyDescriptor | undefined>();

function skipRetired(property: PropertyDescriptor | undefined): PropertyDescriptor | undefined {
  const value = property?.value as object;
  return retired.has(value) ? skipRetired(retired.get(value)) : property;
}

/** A function of its own, so that a patch which stays keeps nothing of its app alive. */
function forwardTo(callee: { method: AnyFunction }): AnyFunction {
  return function (this: unknown, ...args: unknown[]): unknown {
    return callee.method.apply(this, args);
  };
}

/** Changes to objects that belong to others, kept so that `app.close()` can undo them all. */
export class Patches {
  private readonly undo: (() => void)[] = [];

  /**
   * Shadows a property with data. For a method, use `replace` or `wrap`. Returns false for an object
   * that refuses, such as a frozen one.
   */
  set(target: object, key: PropertyKey, value: unknown): boolean {
    const before = Object.getOwnPropertyDescriptor(target, key);
    if (!Reflect.defineProperty(target, key, { value, configurable: true, writable: true })) {
      return false;
    }
    this.onRestore(() => {
      if (Reflect.get(target, key) !== value) {
        if (typeof value === 'function') retired.set(value, before);
        return;
      }
      const original = skipRetired(before);
      if (original) Reflect.defineProperty(target, key, original);
      else Reflect.deleteProperty(target, key);
    });
    return true;
  }

  /**
   * Shadows a method. A tracer or another app may patch on top of this patch, and then goes on
   * calling it for good. So once it is restored, it passes every call to the method that it replaced.
   */
  replace(target: object, key: PropertyKey, replacement: AnyFunction): boolean {
    const original = Reflect.get(target, key) as AnyFunction;
    const callee = { method: replacement };
    this.onRestore(() => (callee.method = original));
    return this.set(target, key, impersonate(original, forwardTo(callee)));
  }

  /** Replaces a method with what `make` builds from the bound original. Warns if there is none. */
  wrap<T extends object, K extends keyof T & string>(
    target: T,
    key: K,
    make: (original: NonNullable<T[K]>) => NonNullable<T[K]>,
  ): boolean {
    const original = target[key];
    if (typeof original !== 'function') {
      warnMissing(`${target.constructor.name}.${key}`);
      return false;
    }
    const replacement = make(original.bind(target) as NonNullable<T[K]>) as AnyFunction;
    return this.replace(target, key, replacement);
  }

  listen(emitter: EventEmitter, event: string, listener: AnyFunction): void {
    emitter.prependListener(event, listener);
    this.onRestore(() => emitter.removeListener(event, listener));
  }

  onRestore(undo: () => void): void {
    this.undo.push(undo);
  }

  restore(): void {
    for (const undo of this.undo.splice(0).reverse()) undo();
  }
}

export function copyMetadata(from: object, to: object): void {
  for (const key of Reflect.getOwnMetadataKeys(from))
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, from), to);
}

/** Gives a wrapper the name, arity, properties and metadata by which Nest knows `original`. */
export function impersonate<F extends AnyFunction>(original: AnyFunction, wrapper: F): F {
  copyMetadata(original, wrapper);
  // An assignment would throw for a `name` that a decorator has made enumerable.
  for (const key of Object.keys(original)) Reflect.set(wrapper, key, Reflect.get(original, key));
  return Object.defineProperties(wrapper, {
    name: { value: original.name },
    length: { value: original.length },
  });
}
