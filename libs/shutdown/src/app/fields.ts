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

/** Calls back for each object that `owner` keeps in a field, directly or in a collection. */
export function forEachInFields(
  owner: object,
  callback: (value: object, field: string) => void,
): void {
  if (types.isProxy(owner) || types.isModuleNamespaceObject(owner) || ArrayBuffer.isView(owner))
    return;
  let left = 0;
  const visit = (value: unknown, field: string, depth: number): void => {
    if (Object(value) !== value) return;
    const members = membersOf(value as object);
    if (!members) return callback(value as object, field);
    if (depth === MAX_DEPTH) return;
    for (const member of members) {
      if (left-- <= 0) return;
      visit(member, field, depth + 1);
    }
  };
  // The keys of a provider that is itself a collection are data, and stay out of names.
  const isCollection = Array.isArray(owner) || types.isMap(owner) || types.isSet(owner);
  for (const [field, value] of isCollection ? [['item', owner] as const] : ownValues(owner)) {
    left = MAX_VALUES;
    visit(value, field, 0);
  }
}
