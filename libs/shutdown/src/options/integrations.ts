import { types } from 'node:util';
import type * as BuiltIn from '../../../kit/src/contract/built-in.js';
import type { Context, Integration } from '../../../kit/src/contract/integration.js';
import { checkKeys, show } from './checks.js';

/** What a member must be. One that accepts `undefined` is optional. */
type Rule = readonly [wanted: string, fits: (value: unknown) => boolean];

const optional = ([wanted, fits]: Rule): Rule => [
  wanted,
  (value) => value === undefined || fits(value),
];
const oneOf = (...values: string[]): Rule => [
  values.map((value) => `'${value}'`).join(' or '),
  (value) => values.includes(value as string),
];
const listOf = (wanted: string, fits: (item: unknown) => boolean): Rule => [
  wanted,
  (value) => Array.isArray(value) && value.every(fits),
];
const isText = (value: unknown): boolean => typeof value === 'string' && value.trim() !== '';

const NAME: Rule = ['a name', isText];
const FUNCTION: Rule = ['a function', (value) => typeof value === 'function'];
const MEMBERS = listOf("a list of members' names", isText);
const CLOSABLE = {
  name: NAME,
  close: optional(FUNCTION),
  cut: optional(FUNCTION),
  timeoutMs: optional([
    'a number of milliseconds above 0',
    (ms) => typeof ms === 'number' && ms > 0,
  ]),
};
const SHAPES = {
  each: {
    has: [
      "the names of members that the library's object has",
      (value) => MEMBERS[1](value) && (value as string[]).length > 0,
    ],
    needs: optional(MEMBERS),
  },
  source: { ...CLOSABLE, stopsAt: optional(oneOf('signal', 'intake')), stop: optional(FUNCTION) },
  resource: {
    ...CLOSABLE,
    phase: oneOf('connections', 'database'),
    busy: optional(FUNCTION),
    replaces: optional(
      listOf(
        "pairs of an object and its method's name, like [[pool, 'end']]",
        (pair) => Array.isArray(pair) && FUNCTION[1](Reflect.get(Object(pair[0]), String(pair[1]))),
      ),
    ),
  },
  sink: { name: NAME, onFault: optional(FUNCTION), flush: FUNCTION },
} satisfies Record<string, Record<string, Rule>>;

/** Returns a copy with the public members alone. An instance of a class may have others of its own. */
function check<T>(call: keyof typeof SHAPES, given: T): T {
  const where = `context.${call}`;
  const rules: Record<string, Rule> = SHAPES[call];
  const prototype = Reflect.getPrototypeOf(Object(given) as object);
  const isInstance = typeof given === 'object' && prototype && Reflect.getPrototypeOf(prototype);
  if (!isInstance) checkKeys(where, 'member', given, Object.keys(rules));
  const members = Object.entries(rules).map(([key, [wanted, fits]]) => {
    const value: unknown = Reflect.get(given as object, key);
    if (!fits(value)) throw new Error(`${where}: ${key} cannot be ${show(value)}. Give ${wanted}.`);
    return [key, typeof value === 'function' ? (value.bind(given) as unknown) : value];
  });
  return Object.fromEntries(members) as T;
}

/** The context as users get it: the public members alone, with their arguments checked. */
function checked(context: BuiltIn.Context): Context {
  return {
    get isStopping() {
      return context.isStopping;
    },
    each: (match, adopt) =>
      context.each({ ...check('each', match), duringInit: 'at once' }, (instance, label) =>
        adopt(instance, label),
      ),
    source(source) {
      const work = context.source(check('source', source));
      return {
        run(unit, task) {
          if (typeof unit?.name !== 'string')
            throw new Error(
              "work.run: give a unit with a name, as in run({ name: 'mail' }, task).",
            );
          return work.run(unit, task);
        },
      };
    },
    resource: (resource) => context.resource(check('resource', resource)),
    sink(sink) {
      const own = check('sink', sink);
      context.sink({ ...own, flush: (signal) => own.flush(signal) });
    },
    wrap: context.wrap.bind(context),
    fault: (name, error) => context.fault(String(name), error),
  };
}

/** `taken` has the names of the built-in integrations that are on. */
export function readIntegrations(
  given: unknown = [],
  taken: readonly string[],
): BuiltIn.Integration[] {
  const where = 'ShutdownModule: integrations';
  if (!Array.isArray(given))
    throw new Error(`${where} cannot be ${show(given)}. Give a list, like [pgBoss].`);
  const names = new Set<string>();
  return given.map((value: unknown, index) => {
    const integration = Object(value) as Integration;
    if (typeof value !== 'object' || !isText(integration.name)) {
      throw new Error(
        `${where}[${index}] cannot be ${show(value)}. Give an object with a name and a setup function.`,
      );
    }
    const name = integration.name.trim();
    const refuse = (cause: string): never => {
      throw new Error(`ShutdownModule: the ${name} integration ${cause}`);
    };
    if (typeof integration.setup !== 'function') refuse('has no setup function. Add one.');
    if (taken.includes(name.toLowerCase()))
      refuse(`has the name of a built-in one. Rename it, or add that one to disable.`);
    if (names.has(name)) refuse('is listed twice. Remove one.');
    names.add(name);
    return {
      name,
      setup(context) {
        const result: unknown = integration.setup(checked(context));
        if (!types.isPromise(result)) return;
        result.catch(() => undefined);
        throw new Error('setup returned a promise, which nothing waits for. Remove "async".');
      },
    };
  });
}
