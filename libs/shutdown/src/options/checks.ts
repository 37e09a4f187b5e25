import { inspect } from 'node:util';

export function show(value: unknown): string {
  return inspect(value, { depth: 0, breakLength: Infinity });
}

/** Returns `value` as an object that has no other keys than `known`. */
export function checkKeys(
  where: string,
  noun: string,
  value: unknown,
  known: readonly string[],
): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new Error(`${where}: expected an object of ${noun}s, but got ${show(value)}.`);
  }
  for (const key of Object.keys(value)) {
    if (known.includes(key)) continue;
    const near = known.find((name) => name.toLowerCase().startsWith(key.toLowerCase()));
    const fix = near ? `Did you mean "${near}"?` : `Use one of: ${known.join(', ')}.`;
    throw new Error(`${where}: unknown ${noun} ${JSON.stringify(key)}. ${fix}`);
  }
  return value as Record<string, unknown>;
}

const UNITS: [spelling: RegExp, ms: number][] = [
  [/^(ms|milliseconds?)?$/, 1],
  [/^(s|secs?|seconds?)$/, 1_000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hours?)$/, 3_600_000],
];

/** How to write a time that came with a unit, quotes or separators, if its meaning is plain. */
function respell(text: string): string | undefined {
  const bare = text.replace(/["'\s]|[_,](?=\d{3})/g, '');
  const [, amount, unit = ''] = /^(\d+|\d+\.\d+(?=[a-z]))([a-z]*)$/.exec(bare) ?? [];
  const unitMs = UNITS.find(([spelling]) => spelling.test(unit))?.[1];
  return amount && unitMs ? `Write ${Math.round(Number(amount) * unitMs)}.` : undefined;
}

/**
 * Reads a time. Text is accepted, because that is what the environment and `ConfigService`
 * give: digits or `Infinity`, with spaces around them. Empty text is unset.
 */
export function readMs(where: string, field: string, value: unknown): number | undefined {
  if (value === undefined || (typeof value === 'number' && value >= 0)) return value;
  let fix = 'Give a number of milliseconds, 0 or more.';
  if (typeof value === 'string') {
    const text = value.trim().toLowerCase();
    if (text === '') return undefined;
    if (text === 'infinity') return Infinity;
    if (/^\d+$/.test(text)) return Number(text);
    fix = respell(text) ?? fix;
  }
  throw new Error(`${where}: ${field} (${show(value)}) is not a time in milliseconds. ${fix}`);
}

export function readFiniteMs(where: string, field: string, value: unknown): number | undefined {
  const ms = readMs(where, field, value);
  if (ms !== Infinity) return ms;
  throw new Error(`${where}: ${field} cannot be Infinity. Give a number, or leave it out.`);
}

export function readTimeout(where: string, field: string, value: unknown): number | undefined {
  const ms = readMs(where, field, value);
  if (ms !== 0) return ms === Infinity ? undefined : ms;
  throw new Error(`${where}: ${field} (0) leaves no time to drain. Raise it, or leave it out.`);
}

/** Empty text is unset. */
export function readText(where: string, field: string, value: unknown): string | undefined {
  if (value === undefined) return undefined;
  if (typeof value === 'string') return value.trim() || undefined;
  throw new Error(`${where}: ${field} (${show(value)}) is not text. Give a string.`);
}

/** Nothing drains in so few milliseconds, so seconds were likely meant. Returns the warning. */
export function secondsHint(field: string, ms: number | undefined): string | undefined {
  if (!ms || ms > 60) return undefined;
  return `${field} (${ms}) is in milliseconds. For ${ms} seconds, write ${ms * 1_000}.`;
}
