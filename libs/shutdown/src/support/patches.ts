import type { EventEmitter } from 'node:events';
import { warnMissing } from './log.js';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the only type that every function fits
export type AnyFunction = (...args: any[]) => any;

/** Changes to objects that belong to others, kept so that `app.close()` can undo them all. */
export class Patches {
  private readonly undo: (() => void)[] = [];

  /** Shadows a property. Returns false for an object that refuses, such as a frozen one. */
  set(target: object, key: PropertyKey, value: unknown): boolean {
    const before = Object.getOwnPropertyDescriptor(target, key);
    if (!Reflect.defineProperty(target, key, { value, configurable: true, writable: true })) {
      return false;
    }
    this.onRestore(() => {
      // Someone who patched on top of this patch still calls it.
      if (Reflect.get(target, key) !== value) return;
      if (before) Reflect.defineProperty(target, key, before);
      else Reflect.deleteProperty(target, key);
    });
    return true;
  }

  /** Shadows a method with what `make` builds from the bound original. Warns if there is none. */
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
    const wrapper = make(original.bind(target) as NonNullable<T[K]>) as AnyFunction;
    return this.set(target, key, impersonate(original as AnyFunction, wrapper));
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
