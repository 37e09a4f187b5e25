import type { Handlers } from '../../../kit/src/contract/built-in.js';
import type { WorkGroup } from '../engine/work.js';
import { methodsOf } from '../../../kit/src/objects.js';
import type { Patches } from '../../../kit/src/patches.js';
import { countCalls } from './calls.js';
import { watchMethod } from './watch-method.js';

const handlersByInstance = new WeakMap<object, string[]>();

/** Whether the calls of this method are counted as a library's handler, and so are no plain provider calls. */
export function isTrackedHandler(instance: object, key: string): boolean {
  return handlersByInstance.get(instance)?.includes(key) ?? false;
}

/** Counts each call of a provider's handlers, named `Class.method`. */
export function trackHandlers(
  { instance, isRequestScoped = false }: { instance: object; isRequestScoped?: boolean },
  { methodKey, byClassKey = {} }: Handlers,
  group: WorkGroup,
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

  const provider = { instance, prototype, requestScoped: isRequestScoped };
  for (const key of new Set(keys)) {
    handlersByInstance.set(instance, [...(handlersByInstance.get(instance) ?? []), key]);
    watchMethod(provider, key, patches, countCalls(group, instance, `${constructor.name}.${key}`));
  }
}
