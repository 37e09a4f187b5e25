export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** `Reflect` is quicker than a plain read where every object has a shape of its own, as providers do. */
export function classOf(prototype: object): object {
  return Object(Reflect.get(prototype, 'constructor')) as object;
}

/** From the nearest to the furthest, without `Object.prototype`. */
export function prototypesOf(instance: object): object[] {
  const chain: object[] = [];
  let prototype = Reflect.getPrototypeOf(instance);
  // The last link is some realm's Object.prototype.
  while (prototype && Reflect.getPrototypeOf(prototype)) {
    chain.push(prototype);
    prototype = Reflect.getPrototypeOf(prototype);
  }
  return chain;
}

/** Reads what a library keeps under a symbol that it does not export. */
export function atSymbol<T>(object: object, description: string): T | undefined {
  const key = Object.getOwnPropertySymbols(object).find((one) => one.description === description);
  return key && (Reflect.get(object, key) as T);
}

/** Calls no getter. A proxy that throws, or that claims to have anything, has nothing. */
export function hasMembers(object: object, keys: readonly string[]): boolean {
  try {
    for (const key of keys) if (!(key in object)) return false;
    return !('a member that no library has' in object);
  } catch {
    return false;
  }
}

/** The methods that instances of a prototype have, inherited ones too. Calls no getter. */
export function methodsOf(prototype: object): Map<string, (...args: never[]) => unknown> {
  const methods = new Map<string, () => unknown>();
  for (const one of [prototype, ...prototypesOf(prototype)].reverse()) {
    for (const key of Object.getOwnPropertyNames(one)) {
      const value: unknown = Object.getOwnPropertyDescriptor(one, key)?.value;
      if (key === 'constructor' || typeof value !== 'function') methods.delete(key);
      else methods.set(key, value as () => unknown);
    }
  }
  return methods;
}
