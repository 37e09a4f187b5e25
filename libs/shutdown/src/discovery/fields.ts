import { types } from 'node:util';

/** A provider may hold a cache of any size, and the search must stay quick. */
const MAX_VALUES = 5_000;
/** As in a map of records that each hold a queue and a worker. */
const MAX_DEPTH = 2;

/** Reads data properties alone, so no getter runs. */
export function ownValue(object: object, key: string): unknown {
  return Object.getOwnPropertyDescriptor(object, key)?.value;
}

/** Listing keys takes time for every key, however few are wanted. So those of a large object are kept. */
const firstKeys = new WeakMap<object, string[]>();

function keysOf(object: object): string[] {
  const keys = firstKeys.get(object) ?? Object.keys(object);
  if (keys.length <= MAX_VALUES) return keys;
  firstKeys.set(object, keys.slice(0, MAX_VALUES));
  return keysOf(object);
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
    ? keysOf(value).map((key) => ownValue(value, key))
    : undefined;
}

/** How many more values may be looked at under one field of a provider. */
export interface Allowed {
  count: number;
}

type Visit = (value: object, owner: object, field: string, allowed: Allowed) => void;

function searchField(
  content: unknown,
  owner: object,
  field: string,
  visit: Visit,
  allowed: Allowed,
): void {
  const search = (value: unknown, depth: number): void => {
    if (Object(value) !== value) return;
    const members = membersOf(value as object);
    if (!members) return visit(value as object, owner, field, allowed);
    if (depth === MAX_DEPTH) return;
    for (const member of members) {
      if (allowed.count-- <= 0) return;
      search(member, depth + 1);
    }
  };
  search(content, 0);
}

/**
 * Visits each object that `owner` keeps in a field, directly or in a collection. Each field has a
 * count of its own, unless all are to share `shared`.
 */
export function forEachInFields(owner: object, visit: Visit, shared?: Allowed): void {
  if (types.isProxy(owner) || types.isModuleNamespaceObject(owner)) return;
  if (Reflect.has(owner, Symbol.iterator)) {
    if (ArrayBuffer.isView(owner)) return;
    // The keys of a provider that is itself a collection are data, and stay out of names.
    if (Array.isArray(owner) || types.isMap(owner) || types.isSet(owner))
      return searchField(owner, owner, 'item', visit, shared ?? { count: MAX_VALUES });
  }
  for (const field of keysOf(owner)) {
    if (shared && shared.count-- <= 0) return;
    searchField(ownValue(owner, field), owner, field, visit, shared ?? { count: MAX_VALUES });
  }
}

/** The objects inside `owner`, through at most this many objects. The search ends early once it has met `wanted`. */
export function objectsInside(
  owner: object,
  levels: number,
  stopsAt: (object: object) => boolean,
  wanted?: object,
): ReadonlySet<unknown> {
  const allowed = { count: 4 * MAX_VALUES };
  const seen = new Set<object | undefined>([owner]);
  let level = [owner];
  for (let depth = 0; depth < levels && !seen.has(wanted); depth++) {
    const next: object[] = [];
    const add = (value: object): void => {
      if (!seen.has(value) && !stopsAt(value)) next.push(value);
      seen.add(value);
    };
    for (const one of level) forEachInFields(one, add, allowed);
    level = next;
  }
  return seen;
}

/** Whether `wanted` is among those. */
export function contains(
  owner: object,
  wanted: object,
  levels: number,
  stopsAt: (object: object) => boolean,
): boolean {
  return objectsInside(owner, levels, stopsAt, wanted).has(wanted);
}
