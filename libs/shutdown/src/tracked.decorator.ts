import { methodsOf } from '../../kit/src/objects.js';
import type { AnyFunction } from '../../kit/src/patches.js';
import { trackResult } from './tracking/track-result.js';
import { isTracked, markTracked } from './tracking/marks.js';
import { LIFECYCLE_HOOKS } from './nest/lifecycle.js';
import { trackedCalls } from './tracking/tracked-calls.js';
import { wrapMethod } from './tracking/wrapper.js';

function track(method: AnyFunction, name: string): AnyFunction {
  if (isTracked(method)) return method;
  const unit = { name };
  const tracked = wrapMethod(method, (result, isNewPromise, self) => {
    const work = trackedCalls.workOf(self);
    return work ? trackResult(work, unit, result, isNewPromise) : result;
  });
  markTracked(tracked);
  return tracked;
}

/**
 * Makes a shutdown wait, before any hook, for the calls of a method, or of every method of a class
 * but its lifecycle hooks. Results and rejections pass through unchanged.
 *
 * On an SSE route, it makes the shutdown wait until the stream ends.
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
