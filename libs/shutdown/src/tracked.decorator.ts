import { trackedCalls } from './app/tracked-calls.js';
import { LIFECYCLE_HOOKS } from './nest/hooks.js';
import { isTracked, markTracked } from './options/drain-marks.js';
import { methodsOf } from './support/objects.js';
import { impersonate, type AnyFunction } from './support/patches.js';

function track(method: AnyFunction, name: string): AnyFunction {
  if (isTracked(method)) return method;
  const unit = { name };
  const tracked = impersonate(method, function (this: unknown, ...args: unknown[]): unknown {
    const call = (): unknown => method.apply(this, args);
    const work = trackedCalls.workOf(this);
    return work ? work.run(unit, call) : call();
  });
  markTracked(tracked);
  return tracked;
}

/**
 * Makes a shutdown wait for the calls of a method, or of every method of a class but its
 * lifecycle hooks. Results and rejections pass through unchanged.
 *
 * On a route that streams events, it also makes the stream work: it is awaited to its end.
 */
export function Tracked(): ClassDecorator & MethodDecorator {
  return (target: object, key?: string | symbol, descriptor?: PropertyDescriptor): void => {
    const owner = typeof target === 'function' ? target.name : target.constructor.name;
    if (key === undefined) {
      const prototype = (target as AnyFunction).prototype as object;
      for (const [name, method] of methodsOf(prototype)) {
        if (LIFECYCLE_HOOKS.includes(name)) continue;
        Object.defineProperty(prototype, name, {
          value: track(method, `${owner}.${name}`),
          configurable: true,
          writable: true,
        });
      }
    } else if (typeof descriptor?.value === 'function') {
      descriptor.value = track(descriptor.value as AnyFunction, `${owner}.${String(key)}`);
      // The compiler does this too, but one who calls the decorator by hand may not.
      Object.defineProperty(target, key, descriptor);
    } else {
      throw new Error(
        `@Tracked on ${owner}.${String(key)}: it is not a method. Put it on a method or on the class.`,
      );
    }
  };
}
