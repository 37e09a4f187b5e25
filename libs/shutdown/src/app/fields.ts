import { types } from 'node:util';

/** A provider may hold a cache of any size, and the search must stay quick. */
const MAX_VALUES = 5_000;
/** As in a map of records that each hold a queue and a worker. */
const MAX_DEPTH = 2;

/** Reads data properties alone, so no getter runs. */
function ownValues(object: object): [key: string, value: unknown][] {
  return Object.keys(object)
    .slice(0, MAX_VALUES)
    .map((key) => [key, Object.getOwnPropertyDescriptor(object, key)?.value as unknown]);
}

/** The members of a plain collection. Nothing for any other object, whose insides are its own. */
function membersOf(value: object): Iterable<unknown> | undefined {
  if (types.isProxy(value) || typeof value === 'function') return undefined;
  if (Array.isArray(value)) return value as unknown[];
  if (types.isMap(value)) return Map.prototype.values.call(value);
  if (types.isSet(value)) return Set.prototype.values.call(value);
  const prototype = Reflect.getPrototypeOf(value);
  const isPlain = !prototype || (!types.isProxy(prototype) && !Reflect.getPrototypeOf(prototype));
  return isPlain && !types.isModuleNamespaceObject(value)
    ? ownValues(value).map(([, member]) => member)
    : undefined;
}

/** Adds `value`, or the objects inside it if it is a collection, up to `MAX_VALUES` in all. */
function collect(value: unknown, found: object[], budget: { left: number }, depth = 0): void {
  if (Object(value) !== value) return;
  const members = membersOf(value as object);
  if (!members) return void found.push(value as object);
  if (depth === MAX_DEPTH) return;
  for (const member of members) {
    if (budget.left-- <= 0) return;
    collect(member, found, budget, depth + 1);
  }
}

/** The objects that `owner` keeps in its fields, directly or in a collection. */
export function objectsInFields(owner: object): [field: string, value: object][] {
  if (types.isProxy(owner) || types.isModuleNamespaceObject(owner) || ArrayBuffer.isView(owner))
    return [];
  // The keys of a provider that is itself a collection are data, and stay out of names.
  const isCollection = Array.isArray(owner) || types.isMap(owner) || types.isSet(owner);
  const all: [string, object][] = [];
  for (const [field, value] of isCollection ? [['item', owner] as const] : ownValues(owner)) {
    const found: object[] = [];
    collect(value, found, { left: MAX_VALUES });
    for (const one of found) all.push([field, one]);
  }
  return all;
}
