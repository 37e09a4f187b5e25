import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type Document,
  type Node,
} from 'yaml';
import { Refusal, type Place } from './model.js';

/** Aliases can make a small file expand without limit. */
const MAX_ALIASES = 1_000;

interface Source {
  readonly file: string;
  readonly document: Document;
  readonly lines: LineCounter;
}

/** A part of a YAML or JSON document that knows its line. One that is missing has its parent's. */
export class Value {
  constructor(
    private readonly source: Source,
    readonly data: unknown,
    private readonly node: unknown,
    readonly at: Place,
  ) {}

  get exists(): boolean {
    return this.data !== undefined && this.data !== null;
  }

  /** The text of a string, a number or a boolean. */
  get text(): string | undefined {
    const { data } = this;
    return typeof data === 'string' || typeof data === 'number' || typeof data === 'boolean'
      ? String(data)
      : undefined;
  }

  get isList(): boolean {
    return Array.isArray(this.data);
  }

  get items(): Value[] {
    if (!Array.isArray(this.data)) return [];
    const list = this.resolve(this.node);
    return this.data.map((data: unknown, index) => {
      const node: unknown = isSeq(list) ? list.items[index] : undefined;
      return new Value(this.source, data, node, this.placeOf(node));
    });
  }

  get entries(): [key: string, value: Value][] {
    if (typeof this.data !== 'object' || !this.data || this.isList) return [];
    return Object.keys(this.data).map((key) => [key, this.get(key)]);
  }

  get(...path: string[]): Value {
    const [key, ...rest] = path;
    if (key === undefined) return this;
    const data =
      typeof this.data === 'object' && this.data && Object.hasOwn(this.data, key)
        ? (Reflect.get(this.data, key) as unknown)
        : undefined;
    const pair = data === undefined ? undefined : this.pairIn(this.node, key);
    return new Value(this.source, data, pair?.value, this.placeOf(pair?.key)).get(...rest);
  }

  private resolve(node: unknown): unknown {
    return isAlias(node) ? node.resolve(this.source.document) : node;
  }

  /** A key may come through `<<` from a map elsewhere. */
  private pairIn(given: unknown, key: string): { key: unknown; value: unknown } | undefined {
    const node = this.resolve(given);
    if (isSeq(node)) return node.items.map((one) => this.pairIn(one, key)).find(Boolean);
    if (!isMap(node)) return undefined;
    const named = (name: string): (typeof node.items)[number] | undefined =>
      node.items.findLast((pair) => isScalar(pair.key) && pair.key.source === name);
    return named(key) ?? this.pairIn(named('<<')?.value, key);
  }

  private placeOf(node: unknown): Place {
    const start = (node as Node | undefined)?.range?.[0];
    return start === undefined
      ? this.at
      : { file: this.source.file, line: this.source.lines.linePos(start).line };
  }
}

/** The documents of a file, without the empty ones. The parser's own message is left out, since it may quote a secret. */
export function parseDocuments(file: string, text: string): Value[] {
  const lines = new LineCounter();
  const options = {
    lineCounter: lines,
    merge: true,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'silent',
  } as const;
  return [...parseAllDocuments(text, options)].flatMap((document) => {
    const [error] = document.errors;
    if (error)
      throw new Refusal(
        `${file}:${lines.linePos(error.pos[0]).line} is not valid YAML or JSON (${error.code}). Mend that line.`,
      );
    let data: unknown;
    try {
      data = document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch {
      throw new Refusal(
        `${file} has an alias that leads nowhere, or aliases that expand past the limit of ${MAX_ALIASES}.`,
      );
    }
    const at = { file, line: lines.linePos(document.contents?.range[0] ?? 0).line };
    const value = new Value({ file, document, lines }, data, document.contents, at);
    return value.exists ? [value] : [];
  });
}
