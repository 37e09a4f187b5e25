// Counts a call as running work until its result settles, in a way that the caller cannot tell.
import { inspect, types } from 'node:util';
import type { InFlightEntry, Unit, WorkGroup } from '../engine/work.js';
import { isThenable } from '../../../kit/src/objects.js';

/** The methods that make a query builder run. */
const STARTERS = ['then', 'catch', 'finally', 'exec'];
const BRIEFLY = {
  depth: 0,
  colors: false,
  customInspect: false,
  showProxy: true,
  maxStringLength: 0,
};
const watchedBuilders = new WeakSet<object>();

/** Bluebird's promises, and Q's. */
interface Inspectable {
  isPending(): boolean;
  isRejected(): boolean;
}

/** A subclass with a `then` of its own is a query builder. The chain may end in another realm's `Promise`. */
function isRunningPromise(value: PromiseLike<unknown>): boolean {
  if (!types.isPromise(value)) return 'isPending' in value && 'isRejected' in value;
  let owner: object = value;
  while (!Object.hasOwn(owner, 'then')) owner = Reflect.getPrototypeOf(owner) as object;
  return Object.hasOwn(owner, Symbol.toStringTag);
}

/** This reads a promise's state from the text of `util.inspect`. Nothing else serves: `then` would mark a rejection as handled, and hide it from the app. */
function peek(entry: InFlightEntry, promise: object): void {
  if (types.isPromise(promise)) {
    const state = /^[^{]*\{\s*<(pending|rejected)>/.exec(inspect(promise, BRIEFLY))?.[1];
    if (state !== 'pending') entry.end(state === 'rejected');
  } else if (!(promise as Inspectable).isPending())
    entry.end((promise as Inspectable).isRejected());
}

/** A builder runs only once it is awaited, and may be built on before that. */
function whenStarted(group: WorkGroup, unit: Unit, builder: PromiseLike<unknown>): void {
  if (watchedBuilders.has(builder)) return;
  watchedBuilders.add(builder);
  for (const key of STARTERS) {
    const original: unknown = Reflect.get(builder, key);
    if (typeof original !== 'function') continue;
    const start = (...args: unknown[]): unknown => original.apply(builder, args);
    // What `then` returns would also wait for the caller's handlers, and need not be a promise.
    const value =
      key === 'then'
        ? (...handlers: []) => trackResult(group, unit, new Promise(start), true).then(...handlers)
        : (...args: unknown[]) => trackResult(group, unit, start(...args), false);
    Reflect.defineProperty(builder, key, { value, configurable: true, writable: true });
  }
}

/**
 * Returns what the caller should get. For a new promise that is one derived from it, so that a
 * rejection is unhandled exactly if the caller leaves it so. Any other promise may be cached, or
 * handled already. It stays itself, and is only looked at.
 */
export function trackResult<T>(group: WorkGroup, unit: Unit, result: T, isNewPromise: boolean): T {
  if (isNewPromise) return group.trackNewPromise(unit, result as PromiseLike<unknown>) as T;
  if (!isThenable(result)) return result;
  if (isRunningPromise(result)) Object.assign(group.begin(unit), { subject: result, poll: peek });
  else whenStarted(group, unit, result);
  return result;
}

/** For a result that goes straight to a library, which handles it and does not care which promise it gets. */
export function trackResultForLibrary<T>(group: WorkGroup, unit: Unit, result: T): T {
  const isPlain = result instanceof Promise && result.constructor === Promise;
  return trackResult(
    group,
    unit,
    result,
    isPlain && Object.getOwnPropertyNames(result).length === 0,
  );
}
