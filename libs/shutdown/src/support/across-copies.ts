/**
 * One value for the process, shared by every copy of this package. An app can load two: its own
 * as ESM, and a library's as CommonJS.
 */
export function acrossCopies<T>(name: string, create: () => T): T {
  const shared = globalThis as Record<symbol, T | undefined>;
  return (shared[Symbol.for(`nestjs-drain.${name}`)] ??= create());
}

/** Nest injects by the identity of a class, so every copy exports the one that loaded first. */
export function SameInEveryCopy(name: string): <T>(own: T) => T {
  return (own) => acrossCopies(name, () => own);
}
