/** How far `forEach` has come: every index below `next` is done, except those in `pending`. */
export interface ListCheckpoint {
  version: 1;
  kind: 'list';
  /** SHA-256, in hex, over each item's JSON and a newline. */
  hash: string;
  next: number;
  pending: number[];
}

export interface CursorCheckpoint {
  version: 1;
  kind: 'cursor';
  cursor: unknown;
}

/** Stored as JSON. Every later release must read what this one writes: see docs/jobs.md. */
export type Checkpoint = ListCheckpoint | CursorCheckpoint;

/** Returns the checkpoint, unless it is damaged or of a version that this release does not know. */
export function parseCheckpoint(json: string): Checkpoint | undefined {
  let saved: Partial<Record<keyof ListCheckpoint | 'cursor', unknown>>;
  try {
    saved = Object(JSON.parse(json)) as typeof saved;
  } catch {
    return undefined;
  }
  const { version, kind, next, pending } = saved;
  const isIndex = (value: unknown): value is number =>
    Number.isInteger(value) && Number(value) >= 0;
  const isWhole =
    kind === 'cursor'
      ? 'cursor' in saved
      : kind === 'list' &&
        isIndex(next) &&
        Array.isArray(pending) &&
        pending.every((one) => isIndex(one) && one < next);
  return version === 1 && isWhole ? (saved as Checkpoint) : undefined;
}

/** Throws, naming the part, for a cursor that would not come back from JSON as it went in. */
export function assertSurvivesJson(value: unknown, path = 'cursor', parents: unknown[] = []): void {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return;
  if (Number.isFinite(value)) return;

  const prototype: unknown = typeof value === 'object' && Reflect.getPrototypeOf(value);
  const isPlain = prototype === null || (prototype && !Reflect.getPrototypeOf(prototype));
  if ((Array.isArray(value) || isPlain) && !parents.includes(value)) {
    const entries = Array.isArray(value)
      ? [...value.entries()]
      : Object.entries(value as object).filter(([, field]) => field !== undefined);
    for (const [key, field] of entries) {
      assertSurvivesJson(field, `${path}.${key}`, [...parents, value]);
    }
    return;
  }
  throw new TypeError(
    `ResumableJobs: ${path} is ${describe(value, parents)}, which does not survive JSON. ` +
      'Use only strings, finite numbers, booleans, null, arrays and plain objects.',
  );
}

function describe(value: unknown, parents: unknown[]): string {
  if (parents.includes(value)) return 'circular';
  if (value === undefined || typeof value === 'number') return String(value);
  return `a ${(Object(value) as object).constructor.name}`;
}
