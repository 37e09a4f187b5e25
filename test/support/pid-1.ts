import { readFileSync } from 'node:fs';
import { onlyChildOf } from '../../scripts/pid-1.js';

export { AS_PID_1 } from '../../scripts/pid-1.js';

export function signalPid1(app: { pid: number }, signal = 'SIGTERM') {
  const pid = onlyChildOf(app.pid);
  expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/^NSpid:.*\s1$/m);
  process.kill(pid, signal);
}
