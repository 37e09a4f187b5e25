// A method is wrapped once, where it is defined, so that it has one identity: `instance.method` and
// `Class.prototype.method` agree, whenever metadata, a spy or a tracer is added. The wrapper finds its
// observers by `this`. Calls on any other instance of the class pass through.
import { prototypesOf } from '../../../kit/src/objects.js';
import { copyMetadata, Patches, type AnyFunction } from '../../../kit/src/patches.js';
import { wrapMethod, type Observer } from './wrapper.js';

/** The objects whose calls are observed: one instance, or with `requestScoped` every instance of the class. */
export interface Watchable {
  readonly instance: object;
  readonly prototype: object;
  readonly requestScoped: boolean;
}

/** A property, and no WeakMap, since `this` may be a proxy of the instance, as in Vendure and Prisma. */
const OBSERVERS = Symbol('nestjs-drain.observers');

/** The observers of one provider, by method. */
class Observers extends Map<WrappedMethod, readonly Observer[]> {}

function observersOf(self: unknown): Observers | undefined {
  try {
    const found = (self as { [OBSERVERS]?: unknown } | undefined)?.[OBSERVERS];
    return found instanceof Observers ? found : undefined;
  } catch {
    // A proxy may refuse a property that it does not know.
    return undefined;
  }
}

/** Each wrapper that is in place, with what it stands for. */
const wrapped = new WeakMap<AnyFunction, WrappedMethod>();

class WrappedMethod {
  private readonly patches = new Patches();
  private userCount = 0;
  /** Weak, since a test need not close its app. */
  private newest?: WeakRef<Observers>;

  constructor(
    private readonly holder: object,
    key: string,
    method: AnyFunction,
  ) {
    const wrapper = wrapMethod(method, this.observe);
    wrapped.set(wrapper, this);
    this.patches.set(holder, key, wrapper);
    this.patches.onRestore(() => {
      wrapped.delete(wrapper);
      copyMetadata(wrapper, method);
    });
  }

  /** Returns a function that removes the observer, and with the last one the wrapper. */
  add(observers: Observers, observer: Observer): () => void {
    observers.set(this, [...(observers.get(this) ?? []), observer]);
    this.newest = new WeakRef(observers);
    this.userCount++;
    return () => {
      observers.set(this, observers.get(this)?.filter((one) => one !== observer) ?? []);
      this.userCount--;
      if (this.userCount === 0) this.patches.restore();
    };
  }

  private readonly observe: Observer = (given, isNewPromise, self, args) => {
    let result = given;
    for (const observer of (observersOf(self) ?? this.ofUnboundCall(self))?.get(this) ?? [])
      result = observer(result, isNewPromise, self, args);
    return result;
  };

  /** A method that was passed on as a callback is called with no instance. It is taken for the newest provider's. */
  private ofUnboundCall(self: unknown): Observers | undefined {
    const isInstance = Object.prototype.isPrototypeOf.call(this.holder, self as object);
    return isInstance ? undefined : this.newest?.deref();
  }
}

const observersByOwner = new WeakMap<object, Observers>();

/** A frozen instance takes no property, so its class gets it, as that of a request-scoped provider does. */
function observersFor({ instance, prototype, requestScoped }: Watchable): Observers {
  const owner = requestScoped || !Object.isExtensible(instance) ? prototype : instance;
  let observers = observersByOwner.get(owner);
  if (!observers) {
    observers = new Observers();
    observersByOwner.set(owner, observers);
    Reflect.defineProperty(owner, OBSERVERS, { value: observers, configurable: true });
  }
  return observers;
}

/** Shows `observer` the result of each call of a provider's method, until `patches` is restored. */
export function watchMethod(
  provider: Watchable,
  key: string,
  patches: Patches,
  observer: Observer,
): void {
  const { instance, prototype } = provider;
  const holder = [instance, prototype, ...prototypesOf(prototype)].find((one) =>
    Object.hasOwn(one, key),
  );
  const value: unknown = holder && Object.getOwnPropertyDescriptor(holder, key)?.value;
  if (!holder || typeof value !== 'function') return;
  const method = value as AnyFunction;
  const wrapper = wrapped.get(method) ?? new WrappedMethod(holder, key, method);
  patches.onRestore(wrapper.add(observersFor(provider), observer));
}
