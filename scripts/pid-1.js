// @ts-check
import { execFileSync } from 'node:child_process';

/** Starts a command as the first process of a namespace of its own, as in a container. */
export const AS_PID_1 = [
  'unshare',
  ...(process.getuid?.() === 0 ? [] : ['--map-root-user']),
  '--pid',
  '--fork',
];

/**
 * The id by which that first process is known outside.
 *
 * @param {number} pid Of `unshare`.
 */
export const onlyChildOf = (pid) => Number(execFileSync('pgrep', ['-P', String(pid)]));
