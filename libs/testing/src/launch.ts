import { performance } from 'node:perf_hooks';
import { AppProcess, type SpawnOptions } from './app-process.js';
import { request } from './request.js';

export interface LaunchOptions extends SpawnOptions {
  ready: string | RegExp;
  readyTimeoutMs?: number;
  /** Which answers from a `ready` URL count. Default: 2xx and 3xx. */
  isReadyStatus?: (status: number) => boolean;
}

const PROBE_EVERY_MS = 25;
const PROBE_TIMEOUT_MS = 10_000;

export function findInOutput(app: AppProcess, pattern: string | RegExp): string[] | undefined {
  if (typeof pattern === 'string') return app.output.includes(pattern) ? [pattern] : undefined;
  // A copy, since a global pattern remembers where it stopped.
  return new RegExp(pattern).exec(app.output)?.slice();
}

/** Starts a command and waits until it is ready. If it never is, ends it and throws. */
export async function launch(
  command: readonly string[],
  options: LaunchOptions,
): Promise<AppProcess> {
  const { ready, readyTimeoutMs = 30_000, isReadyStatus = (status) => status < 400 } = options;
  const url = typeof ready === 'string' && /^https?:\/\//i.test(ready) ? new URL(ready) : undefined;
  const probe = (target: URL, timeoutMs: number): Promise<number | string> =>
    request(target, {
      signal: AbortSignal.timeout(Math.ceil(Math.min(timeoutMs, PROBE_TIMEOUT_MS))),
    });

  if (url && typeof (await probe(url, readyTimeoutMs)) === 'number') {
    throw new Error(`Something already answers at ${url.origin}. Stop it, or use another port.`);
  }
  const app = await AppProcess.spawn(command, options);
  const never = `The app did not become ready within ${readyTimeoutMs} ms`;
  const early = 'The app ended before it was ready';
  if (!url) {
    if (await app.until(() => findInOutput(app, ready), readyTimeoutMs)) return app;
    return app.fail(app.hasEnded ? early : `${never}: it never printed ${String(ready)}`);
  }

  const endsAt = performance.now() + readyTimeoutMs;
  let answer: number | string = 'nothing';
  for (let leftMs = readyTimeoutMs; leftMs > 0; leftMs = endsAt - performance.now()) {
    answer = await probe(url, leftMs);
    if (typeof answer === 'number' && isReadyStatus(answer)) return app;
    if (await app.waitForExit(PROBE_EVERY_MS)) return app.fail(early);
  }
  return app.fail(`${never}: ${url.origin}${url.pathname} gave ${answer}`);
}
