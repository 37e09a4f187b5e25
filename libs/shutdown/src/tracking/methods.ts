import { types } from 'node:util';
import { LIFECYCLE_HOOKS } from '../nest/lifecycle.js';
import { marksOf } from '../options/drain-marks.js';
import { prototypesOf } from '../support/objects.js';

const LEFT_OUT = new Set(['constructor', ...LIFECYCLE_HOOKS]);

/**
 * A decorator that replaces a method hides that it was `async`. But it shows that it has been there:
 * a method as written has its own name and no `prototype`. One that a library has assigned to a
 * prototype looks replaced too, and differs in being enumerable.
 */
function mayBeAsync(key: string, { value, enumerable }: PropertyDescriptor): boolean {
  if (typeof value !== 'function' || types.isGeneratorFunction(value)) return false;
  const method = value as () => unknown;
  if (Reflect.get(method, Symbol.toStringTag) === 'AsyncFunction') return true;
  return !enumerable && (Object.hasOwn(method, 'prototype') || method.name !== key);
}

/** The `async` methods of a class. Hooks and drains are left out, since they have their own steps. */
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
  return marks ? keys.filter((key) => !marks.has(key)) : keys;
}
