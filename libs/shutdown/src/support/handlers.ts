import type { Context, Work } from '../contract/built-in.js';
import { methodsOf } from './objects.js';
import type { AnyFunction } from './patches.js';

/** Which methods of a provider are a library's handlers. */
export interface Handlers {
  /** The metadata key that its decorator puts on them. */
  readonly methodKey?: string;
  /** Or the key that it puts on their class, with the method's name. */
  readonly byClassKey?: Readonly<Record<string, string>>;
}

/**
 * Counts each call of a provider's handlers as work, named `Class.method`. A call keeps its `this`
 * and its result. One that begins during the boot may be an endless loop, and does not count.
 */
export function trackHandlers(
  context: Context,
  work: Pick<Work, 'run'>,
  provider: { instance: object; isRequestScoped?: boolean },
  { methodKey, byClassKey = {} }: Handlers,
): void {
  const prototype = Reflect.getPrototypeOf(provider.instance);
  if (!prototype || !Reflect.getPrototypeOf(prototype)) return;
  const { constructor } = prototype;
  const names = Object.entries(byClassKey).flatMap(([key, name]) =>
    Reflect.hasMetadata(key, constructor) ? name : [],
  );
  for (const [name, method] of methodKey ? methodsOf(prototype) : []) {
    if (Reflect.hasMetadata(methodKey, method)) names.push(name);
  }

  // Each request has an instance of its own, and only the prototype reaches them all.
  const target = (provider.isRequestScoped ? prototype : provider.instance) as Record<
    string,
    AnyFunction
  >;
  for (const name of new Set(names)) {
    const method = target[name] as AnyFunction;
    const unit = { name: `${constructor.name}.${name}` };
    context.wrap(
      target,
      name,
      () =>
        function (this: unknown, ...args: unknown[]): unknown {
          const call = (): unknown => method.apply(this, args);
          return context.isBooted ? work.run(unit, call) : call();
        },
    );
  }
}

/** The same for every provider, those that are loaded later too. */
export function trackAllHandlers(
  context: Context,
  work: Pick<Work, 'run'>,
  handlers: Handlers,
): void {
  context.each(
    { has: [], requestScoped: true },
    (instance, _label, { isProvider, isRequestScoped }) => {
      if (isProvider) trackHandlers(context, work, { instance, isRequestScoped }, handlers);
    },
  );
}
