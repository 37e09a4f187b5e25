import type { Handlers } from '../contract/built-in.js';
import { methodsOf } from '../support/objects.js';
import type { AnyFunction, Patches } from '../support/patches.js';
import type { Calls } from './calls.js';
import { wrapMethod, wrapOnInstance } from './wrapper.js';

/** Counts each call of a provider's handlers, named `Class.method`. */
export function trackHandlers(
  { instance, isRequestScoped }: { instance: object; isRequestScoped?: boolean },
  { methodKey, byClassKey = {} }: Handlers,
  calls: Calls,
  patches: Patches,
): void {
  const prototype = Reflect.getPrototypeOf(instance);
  if (!prototype || !Reflect.getPrototypeOf(prototype)) return;
  const { constructor } = prototype;
  const keys = Object.entries(byClassKey).flatMap(([key, name]) =>
    Reflect.hasMetadata(key, constructor) ? name : [],
  );
  for (const [key, method] of methodKey ? methodsOf(prototype) : []) {
    if (Reflect.hasMetadata(methodKey, method)) keys.push(key);
  }

  for (const key of new Set(keys)) {
    const observe = calls.observe(`${constructor.name}.${key}`);
    const method = Reflect.get(prototype, key) as AnyFunction | undefined;
    if (!isRequestScoped) wrapOnInstance({ instance, prototype }, key, patches, observe);
    // Each request has an instance of its own, and only the prototype reaches them all.
    else if (method) patches.set(prototype, key, wrapMethod(method, observe));
  }
}
