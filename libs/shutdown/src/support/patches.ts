import type { EventEmitter } from 'node:events';
import { warnMissingSeam } from './log.js';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the only type that every function fits
export type AnyFunction = (...args: any[]) => any;

type MethodOf<T> = { [K in keyof T]-?: NonNullable<T[K]> extends AnyFunction ? K : never }[keyof T];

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

  /** Shadows a method with what `make` builds from the bound original; warns if there is none. */
  wrap<T extends object, K extends MethodOf<T> & string>(
    target: T,
    key: K,
    make: (original: NonNullable<T[K]>) => NonNullable<T[K]>,
  ): boolean {
    const original = target[key];
    if (typeof original !== 'function') {
      warnMissingSeam(`${target.constructor.name}.${key}`);
      return false;
    }
    return this.set(target, key, make(original.bind(target) as NonNullable<T[K]>));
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

/** Gives a wrapper the name, arity, properties and metadata by which Nest knows `original`. */
export function impersonate<F extends AnyFunction>(original: AnyFunction, wrapper: F): F {
  for (const key of Reflect.getMetadataKeys(original)) {
    Reflect.defineMetadata(key, Reflect.getMetadata(key, original), wrapper);
  }
  return Object.defineProperties(Object.assign(wrapper, original), {
    name: { value: original.name },
    length: { value: original.length },
  });
}
