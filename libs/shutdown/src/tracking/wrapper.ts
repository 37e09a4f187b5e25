import { types } from 'node:util';
import { copyMetadata, type AnyFunction } from '../../../kit/src/patches.js';

/**
 * Is given the result of each call, and returns what the caller gets. `isNewPromise` says that the result
 * is the promise of an `async` function, which nothing else has seen.
 */
export type Observer = (
  result: unknown,
  isNewPromise: boolean,
  self: unknown,
  args: unknown[],
) => unknown;

const wrappersOfAsync = new WeakSet<AnyFunction>();

/** Node calls an async generator an `async` function too, although it returns no promise. */
function returnsNewPromise(method: AnyFunction): boolean {
  if (types.isGeneratorFunction(method)) return false;
  return types.isAsyncFunction(method) || wrappersOfAsync.has(method);
}

/** The wrapper is a proxy, so that it has whatever the method has: its name, its length, its being `async`, a spy's record. */
export function wrapMethod(method: AnyFunction, observe: Observer): AnyFunction {
  const isNewPromise = returnsNewPromise(method);
  const wrapper = new Proxy(method, {
    apply: (_method, self: unknown, args: unknown[]) =>
      observe(Reflect.apply(method, self, args), isNewPromise, self, args),
    // A proxy has no source, and some libraries send a method's to a worker or a browser.
    get: (_method, key): unknown =>
      key === 'toString' ? () => method.toString() : Reflect.get(method, key),
  });
  if (isNewPromise) wrappersOfAsync.add(wrapper);
  copyMetadata(method, wrapper);
  return wrapper;
}
