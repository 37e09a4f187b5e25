import { MetadataScanner } from '@nestjs/core';
import { impersonate, type AnyFunction, type Patches } from '../support/patches.js';
import type { WorkSet } from '../engine/ledger.js';

/**
 * Holds `running` while a chosen method of `instance` has not settled. Nest reads some handlers
 * from the prototype, so the wrappers go on a prototype that this instance has to itself.
 */
export function trackMethods(
  instance: object,
  isChosen: (method: AnyFunction, key: string) => boolean,
  running: WorkSet,
  patches: Patches,
): void {
  const prototype = Reflect.getPrototypeOf(instance) as Record<string, AnyFunction>;
  const keys = new MetadataScanner().getAllMethodNames(prototype);
  const layer = Object.create(prototype) as Record<string, AnyFunction>;

  for (const key of keys) {
    const method = prototype[key] as AnyFunction;
    if (!isChosen(method, key)) continue;
    const name = `${instance.constructor.name}.${key}`;
    layer[key] = impersonate(method, function (this: object, ...args: unknown[]): unknown {
      return running.during({ name }, method.apply(this, args) as unknown);
    });
  }
  if (Object.keys(layer).length === 0) return;
  Reflect.setPrototypeOf(instance, layer);
  patches.onRestore(() => Reflect.setPrototypeOf(instance, prototype));
}
