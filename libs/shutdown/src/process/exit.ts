// How the process ends. Stock Nest dies of its signal, which nothing can hold up. `process.exit()` can be.
import { systemClock as clock } from '../../../kit/src/system-clock.js';
import { createWait } from '../../../kit/src/wait.js';

/** Node's names for the requests that run in its thread pool, and that can hang: files and DNS. */
const IN_THREAD_POOL = /^(FSReq|GetAddrInfo|GetNameInfo)/;

const wait = createWait(clock, () => undefined);

/** `getActiveResourcesInfo()` gives only kinds, which cannot tell one request that hangs from many that do not. */
function threadPoolRequests(): object[] {
  const all = (process as { _getActiveRequests?(): object[] })._getActiveRequests?.() ?? [];
  return all.filter((request) => IN_THREAD_POOL.test(request.constructor.name));
}

/** Waits for the requests that are in the thread pool now. Resolves to a function that says whether one still hangs. */
export async function waitForThreadPool(ms: number): Promise<() => boolean> {
  const requests = new Set(threadPoolRequests());
  const isStuck = (): boolean => threadPoolRequests().some((request) => requests.has(request));
  if (requests.size > 0) await wait(() => !isStuck(), { ms, silent: true });
  return isStuck;
}

function dieOf(signal: string): void {
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}

/**
 * Ends the process without waiting for its threads. From Node 22.15 on, it can become a new program
 * that only exits, which keeps the code. Before that only a signal is left, and PID 1 cannot signal itself.
 */
function leaveThreads(code: number, signal = 'SIGTERM'): void {
  const { execve, execPath } = process as NodeJS.Process & {
    execve?: (file: string, args: string[], env: object) => void;
  };
  if (execve && process.platform !== 'win32')
    execve(execPath, [execPath, '-e', `process.exit(${code})`], {});
  dieOf(code === 0 ? signal : 'SIGKILL');
}

/**
 * Exits with `code`. `signal` is the one that began the shutdown, if any did. With `isStuck`, a
 * request hangs in the thread pool, and `process.exit()` would wait for its thread for good.
 */
export function exitProcess(code: number, signal: string | undefined, isStuck = false): void {
  // Last in line, so that the other listeners have run.
  if (isStuck) process.once('exit', () => leaveThreads(code, signal));
  try {
    process.exit(code);
  } catch (error) {
    // Vitest replaces `process.exit` with a function that throws. A test that sent no signal should hear of that.
    if (!signal) throw error;
    dieOf(signal);
  }
}
