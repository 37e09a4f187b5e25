import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

/** Starts a command as the first process of a namespace of its own, as in a container. */
export const AS_PID_1 = [
  'unshare',
  ...(process.getuid() === 0 ? [] : ['--map-root-user']),
  '--pid',
  '--fork',
];

export function signalPid1(app: { pid: number }, signal = 'SIGTERM') {
  const pid = Number(execFileSync('pgrep', ['-P', String(app.pid)]));
  expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/^NSpid:.*\s1$/m);
  process.kill(pid, signal);
}
