import type { DrainOptions } from './drain-options.js';

/** A string, so that the CommonJS and ESM copies of this package see each other's marks. */
const KEY = 'nestjs-drain:marks';

/** What `@DrainPriority` said, by method; the class's own mark is under `undefined`. */
export type Marks = ReadonlyMap<string | symbol | undefined, DrainOptions>;

/** A subclass inherits the marks of its base class, and may replace them. */
export function markDrain(
  prototype: object,
  method: string | symbol | undefined,
  options: DrainOptions,
): void {
  const inherited = Reflect.getMetadata(KEY, prototype) as Marks | undefined;
  Reflect.defineMetadata(KEY, new Map(inherited).set(method, options), prototype);
}

export function marksOf(prototype: object): Marks | undefined {
  return Reflect.getMetadata(KEY, prototype) as Marks | undefined;
}
