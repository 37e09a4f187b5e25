import { createRequire } from 'node:module';

const cacheOf = (): NodeJS.Require['cache'] => createRequire(process.execPath).cache;

/** The CommonJS files that the app has loaded, and whose path ends as `pattern` says. */
export function loadedPaths(pattern: RegExp): string[] {
  return Object.keys(cacheOf()).filter((path) => pattern.test(path));
}

/** The exports of those files. To import a library could load a second copy of it, with none of the app's state. */
export function loadedExports(pattern: RegExp): object[] {
  return loadedPaths(pattern).map((path) => Object(cacheOf()[path]?.exports) as object);
}
