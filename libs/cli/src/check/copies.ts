// Finds the project's file behind a path of the image.
import { join, posix } from 'node:path';
import { isFile, readText } from './files.js';
import type { TextFile } from './model.js';

/** One `COPY` or `ADD`. */
export interface Copy {
  readonly sources: readonly string[];
  /** An absolute path in the image: a folder, or the new name of one file. */
  readonly target: string;
  /** With `--from`, the copies of that stage. */
  readonly from?: readonly Copy[];
  /** The text of a here-document. */
  readonly inline?: TextFile;
}

function fitsPattern(name: string, pattern: string): boolean {
  const source = pattern
    .replace(/[.+^${}()|[\]\\]/g, '\\$&')
    .replace(/\*+/g, '.*')
    .replaceAll('?', '.');
  return new RegExp(`^${source}$`).test(name);
}

/** Where in its sources a copy may have taken the file at this path from. */
function originsOf(path: string, { sources, target }: Copy): string[] {
  if (path === target) return [...sources];
  const inside = posix.relative(target, path);
  if (inside.startsWith('..')) return [];
  return sources.flatMap((source) => [
    ...(fitsPattern(inside, posix.basename(source))
      ? [posix.join(posix.dirname(source), inside)]
      : []),
    posix.join(source, inside),
  ]);
}

/** A later copy replaces an earlier one. */
export function readCopied(
  path: string,
  copies: readonly Copy[],
  contexts: readonly string[],
): TextFile | undefined {
  for (const copy of copies.toReversed()) {
    if (copy.inline && copy.target === path) return copy.inline;
    for (const origin of copy.inline ? [] : originsOf(path, copy)) {
      // As in Docker, a path cannot lead out of the context.
      const absolute = posix.resolve('/', origin);
      const file = copy.from
        ? undefined
        : contexts.map((context) => join(context, absolute)).find(isFile);
      if (file) return { file, text: readText(file), firstLine: 1 };
      const found = copy.from && readCopied(absolute, copy.from, contexts);
      if (found) return found;
    }
  }
  return undefined;
}
