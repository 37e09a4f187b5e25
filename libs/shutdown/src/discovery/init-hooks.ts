import { types } from 'node:util';
import { INIT_HOOKS } from '../nest/lifecycle.js';
import { isThenable } from '../../../kit/src/objects.js';
import type { AnyFunction, Patches } from '../../../kit/src/patches.js';

/** Calls back after each empty field is first assigned. The field is then a plain one again. */
function watchEmptyFields(owner: object, patches: Patches, onAssigned: () => void): void {
  for (const [key, plain] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
    if (!plain.writable || !plain.configurable || (plain.value ?? null) !== null) continue;
    const set = (value: unknown): void => {
      Reflect.defineProperty(owner, key, { ...plain, value });
      onAssigned();
    };
    Reflect.defineProperty(owner, key, { get: (): unknown => plain.value, set });
    patches.onRestore(() => {
      if (Object.getOwnPropertyDescriptor(owner, key)?.set === set)
        Reflect.defineProperty(owner, key, plain);
    });
  }
}

/** Calls `search` whenever an init hook of this provider may have made an object and not yet started it. */
export function watchInitHooks(
  instance: object,
  watchesFields: boolean,
  patches: Patches,
  search: () => void,
): void {
  if (types.isProxy(instance)) return;
  const hooks = instance as Record<string, AnyFunction>;
  const names = INIT_HOOKS.filter((name) => typeof Reflect.get(instance, name) === 'function');
  if (watchesFields && names.length > 0) watchEmptyFields(instance, patches, search);
  for (const name of names)
    patches.wrap(hooks, name, (hook) => (...args: unknown[]): unknown => {
      const result: unknown = hook(...args);
      search();
      if (!isThenable(result)) return result;
      return result.then((value) => {
        search();
        return value;
      });
    });
}
