import type { Context, Work } from '../contract/integration.js';
import { prototypesOf } from './objects.js';
import type { AnyFunction } from './patches.js';

/** Counts each call of one method as work, named `Class.method`. It keeps its `this` and its result. */
export function trackMethod(
  context: Pick<Context, 'wrap'>,
  work: Pick<Work, 'run'>,
  instance: object,
  key: string,
): void {
  const methods = instance as Record<string, AnyFunction>;
  const method = methods[key] as AnyFunction;
  const unit = { name: `${instance.constructor.name}.${key}` };
  context.wrap(
    methods,
    key,
    () =>
      function (this: unknown, ...args: unknown[]): unknown {
        return work.run(unit, (): unknown => method.apply(this, args));
      },
  );
}

/** The same for every method that a decorator has given this metadata key. Calls no getter. */
export function trackDecorated(
  context: Context,
  work: Work,
  instance: object,
  metadataKey: string,
): void {
  const seen = new Set<string>();
  for (const prototype of prototypesOf(instance)) {
    for (const [key, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      const isHandler =
        typeof value === 'function' && Reflect.hasMetadata(metadataKey, value as object);
      if (isHandler && !seen.has(key)) trackMethod(context, work, instance, key);
      seen.add(key);
    }
  }
}
