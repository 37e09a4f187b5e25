/** A string, so that the CommonJS and ESM copies of this package see each other's marks. */
const TRACKED_KEY = 'nestjs-drain:tracked';

/** Metadata, since Nest copies that from a route's method to the handler that it registers. */
export function markTracked(method: object): void {
  Reflect.defineMetadata(TRACKED_KEY, true, method);
}

export function isTracked(method: object): boolean {
  return Reflect.hasOwnMetadata(TRACKED_KEY, method);
}
