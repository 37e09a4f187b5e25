import { readFileSync } from 'node:fs';

export interface Ancestor {
  readonly pid: number;
  /** Its program and arguments. */
  readonly command: readonly string[];
}

const MAX_ANCESTORS = 6;

/** The parent, its parent, and so on. Only Linux shows them. */
export function ancestors(): Ancestor[] {
  const found: Ancestor[] = [];
  try {
    for (let pid = process.ppid; pid > 0 && found.length < MAX_ANCESTORS;) {
      const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').filter(Boolean);
      found.push({ pid, command });
      const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
      pid = Number(stat.slice(stat.lastIndexOf(')')).split(' ')[2]);
    }
  } catch {
    // There is no /proc, or that process has ended or is hidden.
  }
  return found;
}
