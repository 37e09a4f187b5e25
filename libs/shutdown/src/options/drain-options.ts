import { Phase } from '../../../kit/src/contract/phase.js';
import { checkKeys, readText, readTimeout, show } from './checks.js';

export interface DrainOptions {
  readonly priority: number;
  readonly name?: string;
  readonly timeoutMs?: number;
}

export function checkDrainOptions(where: string, priority: unknown, rest: unknown): DrainOptions {
  if (typeof priority !== 'number' || !(priority >= 0 && priority <= Phase.Database)) {
    throw new Error(
      `${where}: priority (${show(priority)}) is out of range. ` +
        `Give a number from 0 to Phase.Database (${Phase.Database}), such as Phase.Sockets + 10.`,
    );
  }
  const { name, timeoutMs } = checkKeys(where, 'option', rest, ['name', 'timeoutMs']);
  return {
    priority,
    name: readText(where, 'name', name),
    timeoutMs: readTimeout(where, 'timeoutMs', timeoutMs),
  };
}
