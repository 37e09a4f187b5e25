import { createRequire } from 'node:module';

/**
 * The exports of each CommonJS file that the app has loaded, and whose path ends as `pattern` says.
 * To import a library could load a second copy of it, with none of the app's state.
 */
export function loadedExports(pattern: RegExp): object[] {
  const { cache } = createRequire(process.execPath);
  return Object.keys(cache)
    .filter((path) => pattern.test(path))
    .map((path) => Object(cache[path]?.exports) as object);
}
