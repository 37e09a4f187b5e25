import { markDrain } from './options/drain-marks.js';
import { checkDrainOptions } from './options/drain-options.js';

/**
 * Says when a provider is drained: a number from 0 to `Phase.Database`, lowest first.
 *
 * - On a class, it moves `onModuleDestroy` to that priority.
 * - On a `WorkerHost`, it also sets when (below `Phase.Services`) and how long jobs are awaited.
 * - On a method, it makes that method a drain, called with a `DrainContext`.
 */
export function DrainPriority(
  priority: number,
  options: {
    /** The name in logs and in the report. Default: `Class.method`. */
    name?: string;
    /** A cap on this drain's time. Default: all that its step may use. */
    timeoutMs?: number;
  } = {},
): ClassDecorator & MethodDecorator {
  return (target: object, method?: string | symbol): void => {
    const isClass = typeof target === 'function';
    const owner = isClass ? target.name : target.constructor.name;
    const where = `@DrainPriority on ${owner}${method === undefined ? '' : `.${String(method)}`}`;
    if (isClass && method !== undefined) {
      throw new Error(`${where}: a static method cannot be a drain. Remove "static".`);
    }
    const prototype = isClass ? (target.prototype as object) : target;
    markDrain(prototype, method, checkDrainOptions(where, priority, options));
  };
}
