import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';

/**
 * Waits for its input to end, then kills the process group $1 and, on Linux, every process that
 * has left the group but still has the variable $2.
 */
const GUARDIAN = `read _
kill -s KILL -- "-$1"
for file in $(grep -lsz "^$2=" /proc/[0-9]*/environ); do
  file=\${file#/proc/}; kill -s KILL "\${file%/environ}"
done`;

/**
 * Everything that a started command has become: its process group, and whatever inherited its
 * marker variable. A small shell ends them all, even if the test runner itself is killed.
 */
export class Descendants {
  private readonly guardian;

  constructor(
    private readonly leader: number,
    private readonly marker: string,
  ) {
    this.guardian = spawn('/bin/sh', ['-c', GUARDIAN, 'sh', String(leader), marker], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.guardian.unref();
    (this.guardian.stdin as Socket).unref();
  }

  /** The living ones, the leader apart. Without /proc, the group's id stands for its members. */
  list(): number[] {
    if (!existsSync('/proc/self/stat'))
      return attempt(() => process.kill(-this.leader, 0)) ? [this.leader] : [];
    const pids = readdirSync('/proc').map(Number);
    return pids.filter(
      (pid) => pid > 0 && pid !== this.leader && attempt(() => this.includes(pid)),
    );
  }

  async kill(): Promise<void> {
    if (this.guardian.exitCode !== null || this.guardian.signalCode !== null) return;
    this.guardian.ref();
    this.guardian.stdin.destroy();
    await once(this.guardian, 'exit');
  }

  private includes(pid: number): boolean {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const [state, , group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (state === 'Z' || state === 'X') return false;
    return (
      Number(group) === this.leader ||
      readFileSync(`/proc/${pid}/environ`).includes(`${this.marker}=`)
    );
  }
}

/** A process may end, or belong to another user, between two reads. */
function attempt(check: () => boolean): boolean {
  try {
    return check();
  } catch {
    return false;
  }
}
