import { marksOf } from '../options/drain-marks.js';
import { prototypesOf } from '../support/objects.js';

export const SHUTDOWN_HOOKS = [
  'onModuleDestroy',
  'beforeApplicationShutdown',
  'onApplicationShutdown',
];
export const INIT_HOOKS = ['onModuleInit', 'onApplicationBootstrap'];
export const LIFECYCLE_HOOKS = [...INIT_HOOKS, ...SHUTDOWN_HOOKS];

/**
 * A decorator that replaces a method hides that it was `async`. But what it leaves shows that it was
 * not written in the class: a method has its own name and no `prototype`.
 */
function mayBeAsync(method: object, key: string, owner: object): boolean {
  if (Reflect.get(method, Symbol.toStringTag) === 'AsyncFunction') return true;
  if (!Object.hasOwn(method, 'prototype') && Reflect.get(method, 'name') === key) return false;
  // All methods look so on a prototype that is not of a class, such as that of `EventEmitter`.
  return Object.getOwnPropertyDescriptor(owner.constructor, 'prototype')?.writable === false;
}

/** The `async` methods of a class. Hooks and drains are left out, since they have their own steps. */
export function asyncMethodsOf(prototype: object): string[] {
  const keys: string[] = [];
  const seen = new Set(['constructor', ...LIFECYCLE_HOOKS]);
  for (const owner of [prototype, ...prototypesOf(prototype)]) {
    for (const key of Object.getOwnPropertyNames(owner)) {
      if (seen.has(key)) continue;
      seen.add(key);
      const method: unknown = Object.getOwnPropertyDescriptor(owner, key)?.value;
      if (typeof method === 'function' && mayBeAsync(method, key, owner)) keys.push(key);
    }
  }
  const marks = keys.length > 0 ? marksOf(prototype) : undefined;
  return marks ? keys.filter((key) => !marks.has(key)) : keys;
}
