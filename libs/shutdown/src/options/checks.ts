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

const UNIT_MS: Record<string, number> = { '': 1, ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };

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

    const bare = text.replace(/["'\s]|[_,](?=\d{3})/g, '');
    const [, amount, unit] =
      /^(\d+|\d+\.\d+(?=[smh]))(ms|s|m|h|)(?:ec|in)?[a-z]*$/.exec(bare) ?? [];
    if (amount) fix = `Write ${Math.round(Number(amount) * (UNIT_MS[unit ?? ''] ?? 1))}.`;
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
