import { Turn } from '../engine/drain.js';
import { Entry } from '../engine/ledger.js';
import { Phase } from '../engine/phase.js';
import type { Provider } from '../nest/container.js';
import { LIFECYCLE_HOOKS } from '../nest/hooks.js';
import { isTracked, marksOf } from '../options/drain-marks.js';
import type { Core } from '../servers/server.js';
import { isThenable, methodsOf } from '../support/objects.js';
import { impersonate, type AnyFunction, type Patches } from '../support/patches.js';

/** By its tag, which also shows through the proxy that a tracer puts around a method. */
const isAsync = (method: object): boolean =>
  Reflect.get(method, Symbol.toStringTag) === 'AsyncFunction';

/**
 * Replaces each `async` method of a singleton class provider with what `wrap` returns for it, if
 * anything. Hooks and drains are left alone, since they have their own steps and caps.
 */
export function wrapAsyncMethods(
  { instance, prototype, isOfClass, requestScoped }: Provider,
  patches: Patches,
  wrap: (method: AnyFunction, name: string, key: string) => AnyFunction | undefined,
): void {
  if (!isOfClass || requestScoped || !prototype) return;
  for (const [key, declared] of methodsOf(prototype)) {
    if (!isAsync(declared) || LIFECYCLE_HOOKS.includes(key) || marksOf(prototype)?.has(key))
      continue;
    const method = Reflect.get(instance, key) as AnyFunction;
    const wrapper =
      typeof method === 'function' && wrap(method, `${prototype.constructor.name}.${key}`, key);
    if (wrapper) patches.set(instance, key, impersonate(method, wrapper));
  }
}

class Call extends Entry {
  constructor(readonly name: string) {
    super();
  }
}

/** `trackProviders`. Returns a function to call with each provider, and with whether it is a worker. */
export function trackProviders(
  core: Core,
  except: readonly object[],
): (provider: Provider, ownsWork: boolean) => void {
  const work = core.addWork();
  /** Never awaited, but named if it still runs at the exit. */
  const polls = core.addWork();
  const { group } = work;
  work.awaitIn({ name: 'provider methods', priority: Phase.Jobs, turn: Turn.BuiltIn });

  function track(method: AnyFunction, name: string): AnyFunction {
    let mayBePolling = false;

    /** A loop from the boot that calls this method without a break makes its next call as the last one ends. */
    function followLoop(result: PromiseLike<unknown>): unknown {
      const end = core.isBooted ? polls.begin({ name }) : undefined;
      mayBePolling = false;
      return Promise.resolve(result).finally(() => {
        end?.();
        mayBePolling = true;
        process.nextTick(() => (mayBePolling = false));
      });
    }

    // Not `work.run`, whose care for other kinds of result would double the cost of a call.
    return function (this: unknown, ...args: unknown[]): unknown {
      const result: unknown = method.apply(this, args);
      if (!isThenable(result)) return result;
      if (mayBePolling || !core.isBooted) return followLoop(result);
      const call = new Call(name);
      group.add(call);
      return result.then(
        (value) => (group.end(call), value),
        (error: unknown) => {
          group.end(call, true);
          throw error;
        },
      );
    };
  }

  return (provider, ownsWork) => {
    if (except.includes(provider.prototype?.constructor as object)) return;
    wrapAsyncMethods(provider, core.patches, (method, name, key) =>
      isTracked(method) || (ownsWork && key === 'process') ? undefined : track(method, name),
    );
  };
}
