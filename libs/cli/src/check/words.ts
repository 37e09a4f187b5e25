import { redact } from '../../../kit/src/contract/report.js';
import { GRACE_VARIABLE, type Command, type Place } from './model.js';
import type { Value } from './yaml-value.js';

/** A command under a key of a YAML or JSON file. */
export function commandIn(key: string, at: Place, value: string[]): Command {
  return {
    value,
    at,
    write: (words) => `${key}: [${words.map((word) => JSON.stringify(word)).join(', ')}]`,
  };
}

export function listCommand(key: string, given: Value): Command | undefined {
  return given.items.length > 0
    ? commandIn(
        key,
        given.at,
        given.items.map(({ text }) => text ?? ''),
      )
    : undefined;
}

/** Hides the value of every variable but ours, and of what looks like a credential. */
export function masked(text: string): string {
  const hide = (all: string, name: string): string =>
    name === GRACE_VARIABLE ? all : `${name}=***`;
  return redact(
    text
      .replace(/(?<![\w-])([A-Za-z_]\w*)=(?:\\?"[^"]*"|'[^']*'|[^\s"']+)/g, hide)
      .replace(/(--?[\w-]*(?:password|secret|token|key)[\w-]*)([= ]|", ")[^\s"]+/gi, '$1$2***')
      .replace(/\s+/g, ' ')
      .trim(),
  );
}

/** The same for a list, where a value may have spaces. */
export const maskedWords = (words: readonly string[]): string[] =>
  words.map((word) =>
    /^[A-Za-z_]\w*=/.test(word) && !/\b(node|npm|yarn|pnpm)\s/.test(word)
      ? masked(word).replace(/\*\*\*.*/, '***')
      : word,
  );
