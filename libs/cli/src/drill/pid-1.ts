// Runs a command as a container does: as the first process of a namespace of its own.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const NAMESPACE = ['--pid', '--fork', '--mount-proc', '--kill-child'];
/** The first needs no root, where the system allows user namespaces. */
const WAYS = [['--user', '--map-current-user', ...NAMESPACE], NAMESPACE];

/** Throws where the system does not allow it. */
export function asPid1(command: readonly string[]): string[] {
  const flags = WAYS.find((way) => spawnSync('unshare', [...way, 'true']).status === 0);
  if (flags) return ['unshare', ...flags, '--', ...command];
  throw new Error(
    '--pid-1 needs Linux, the "unshare" of util-linux, and user namespaces, which this system does not allow. ' +
      'Allow them, run the drill as root, or leave the flag out.',
  );
}

/** The id that a process has inside its namespace, or nothing if it has ended. */
export function innerPidOf(pid: number): number | undefined {
  try {
    return Number(/^NSpid:.*\s(\d+)$/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  } catch {
    return undefined;
  }
}
