import { types } from 'node:util';
import { LIFECYCLE_HOOKS } from '../nest/lifecycle.js';
import { isHandler } from '../nest/handlers.js';
import { marksOf } from '../options/drain-marks.js';
import { prototypesOf } from '../../../kit/src/objects.js';

const LEFT_OUT = new Set(['constructor', ...LIFECYCLE_HOOKS]);

/**
 * How compilers write an `async` method for an old target: with the helper of tsc, esbuild, SWC or
 * Babel, with a generator under a minified helper's name, or as Babel's stub around such a function.
 */
const COMPILED_ASYNC =
  /\b__awaiter\b|\b__async\(|_async_?to_?generator|function\s*\*\s*\(|\{\s*return _[\w$]+\.apply\(this, ?arguments\)/i;

/**
 * A decorator that replaces a method hides that it was `async`. But it shows that it has been there:
 * a method as written has its own name and no `prototype`. One that a library has assigned to a
 * prototype looks replaced too, and differs in being enumerable. These are guesses, and harmless if
 * wrong: a call of such a method counts only if it returns a promise.
 */
function mayBeAsync(key: string, { value, enumerable }: PropertyDescriptor): boolean {
  if (typeof value !== 'function' || types.isGeneratorFunction(value)) return false;
  const method = value as () => unknown;
  const tag: unknown = Reflect.get(method, Symbol.toStringTag);
  if (tag) return tag === 'AsyncFunction';
  const source = Function.prototype.toString.call(method);
  // A provider may extend `Set`, whose `keys` is named `values`. A proxy and a bound function have no source either.
  if (source.startsWith(`function ${method.name}() { [native code]`)) return false;
  const looksReplaced = !enumerable && (Object.hasOwn(method, 'prototype') || method.name !== key);
  return looksReplaced || COMPILED_ASYNC.test(source);
}

/** The `async` methods of a class. Hooks and drains are left out, since they have their own steps, and so are handlers. */
export function asyncMethodsOf(prototype: object): string[] {
  const keys: string[] = [];
  const owners = [prototype].concat(prototypesOf(prototype));
  for (const owner of owners) {
    for (const key of Object.getOwnPropertyNames(owner)) {
      if (LEFT_OUT.has(key) || owners.find((one) => Object.hasOwn(one, key)) !== owner) continue;
      if (mayBeAsync(key, Object.getOwnPropertyDescriptor(owner, key) ?? {})) keys.push(key);
    }
  }
  const marks = keys.length > 0 ? marksOf(prototype) : undefined;
  return keys.filter(
    (key) => !marks?.has(key) && !isHandler(Reflect.get(prototype, key) as object),
  );
}
