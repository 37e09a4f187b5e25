import { types } from 'node:util';
import { copyMetadata, type AnyFunction, type Patches } from '../support/patches.js';

/**
 * Is given the result of each call, and returns what the caller gets. `isFresh` says that the result
 * is the promise of an `async` function, which nothing else has seen.
 */
export type Observer = (
  result: unknown,
  isFresh: boolean,
  self: unknown,
  args: unknown[],
) => unknown;

const IS_OURS = Symbol('nestjs-drain.wrapper');
const GIVES_FRESH = Symbol('nestjs-drain.gives-fresh');

/** Node calls an async generator an `async` function too, although it returns no promise. */
function givesFresh(method: AnyFunction): boolean {
  if (types.isGeneratorFunction(method)) return false;
  return types.isAsyncFunction(method) || (types.isProxy(method) && GIVES_FRESH in method);
}

/** A proxy, so that it has whatever the method has: its name, its length, its being `async`, a spy's record. */
class Wrapper implements ProxyHandler<AnyFunction> {
  /** An own property, which a proxy finds sooner than one of the class. */
  // eslint-disable-next-line @typescript-eslint/unbound-method -- a proxy calls it on its handler
  readonly apply = this.call;
  private isFresh: boolean | undefined = undefined;
  private forwarded: unknown[] | undefined = undefined;

  constructor(
    private readonly observe: Observer,
    /** Where the method that it shadows lives. A spy or a tracer may replace it there at any time. */
    private readonly prototype?: Record<string, AnyFunction>,
    private readonly key = '',
  ) {}

  call(original: AnyFunction, self: unknown, args: unknown[]): unknown {
    const method = this.current(original);
    if (method !== original && !this.isCalledBack(args)) return this.forward(method, self, args);
    const isFresh = (this.isFresh ??= givesFresh(original));
    return this.observe(Reflect.apply(original, self, args), isFresh, self, args);
  }

  get(original: AnyFunction, property: PropertyKey): unknown {
    const method = this.current(original);
    // A proxy has no source, and some libraries send a method's to a worker or a browser.
    return property === 'toString' ? () => method.toString() : Reflect.get(method, property);
  }

  getPrototypeOf(original: AnyFunction): object | null {
    return Reflect.getPrototypeOf(this.current(original));
  }

  has(original: AnyFunction, property: PropertyKey): boolean {
    const method = this.current(original);
    return property === GIVES_FRESH
      ? givesFresh(method)
      : property === IS_OURS || property in method;
  }

  private current(original: AnyFunction): AnyFunction {
    const method = this.prototype?.[this.key];
    return typeof method === 'function' ? method : original;
  }

  private forward(method: AnyFunction, self: unknown, args: unknown[]): unknown {
    const before = this.forwarded;
    this.forwarded = args;
    try {
      return this.observe(Reflect.apply(method, self, args), givesFresh(method), self, args);
    } finally {
      this.forwarded = before;
    }
  }

  /** A tracer that took this wrapper from the instance calls it, and means the original. */
  private isCalledBack(args: unknown[]): boolean {
    const { forwarded } = this;
    return (
      forwarded?.length === args.length &&
      args.every((one, index) => Object.is(one, forwarded[index]))
    );
  }
}

function create(method: AnyFunction, handler: Wrapper): AnyFunction {
  const wrapper = new Proxy(method, handler);
  copyMetadata(method, wrapper);
  return wrapper;
}

/** For a wrapper that takes the method's own place. */
export function wrapMethod(method: AnyFunction, observe: Observer): AnyFunction {
  return create(method, new Wrapper(observe));
}

/** Shadows a method on one instance. Its class and the other instances stay as they are. */
export function wrapOnInstance(
  { instance, prototype }: { instance: object; prototype: object | null },
  key: string,
  patches: Patches,
  observe: Observer,
): void {
  const own = Object.getOwnPropertyDescriptor(instance, key);
  const inherited = own
    ? undefined
    : ((prototype as Record<string, AnyFunction> | null) ?? undefined);
  const method: unknown = own ? own.value : inherited && Reflect.get(inherited, key);
  if (typeof method !== 'function') return;
  patches.set(instance, key, create(method as AnyFunction, new Wrapper(observe, inherited, key)));
}

/** Whether a wrapper of ours shadows this method. */
export function isWrapped(instance: object, key: string): boolean {
  const method: unknown = Object.getOwnPropertyDescriptor(instance, key)?.value;
  return types.isProxy(method) && IS_OURS in (method as object);
}
