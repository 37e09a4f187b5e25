import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** Runs a command to its end, with its output on standard error. Throws if it fails. */
export function run(command, args, options = {}) {
  const { status, error } = spawnSync(command, args, { cwd: ROOT, stdio: [0, 2, 2], ...options });
  if (status !== 0) throw error ?? new Error(`${command} ${args.join(' ')} failed`);
}
