import type { AppExit, AppProcess } from './app-process.js';
import { findInOutput, launch } from './launch.js';

export type { AppExit };

/** An app that `startApp` started. Every error from it ends the app and shows its last output. */
export interface RunningApp {
  readonly pid: number;
  /** Standard output and standard error so far, without colours. */
  readonly output: string;
  /** Waits until the output, old or new, holds the text or pattern. Resolves to the match. */
  waitForOutput(pattern: string | RegExp, options?: { timeoutMs?: number }): Promise<string[]>;
  /** Signals only the started process, as a platform does. Default: SIGTERM. */
  signal(signal?: string): void;
  /** Waits for the end. Throws if it has not come within `windowMs` (default 30 000). */
  waitForExit(options?: { windowMs?: number }): Promise<AppExit>;
  /** `signal()`, then `waitForExit()`. */
  stop(options?: { signal?: string; windowMs?: number }): Promise<AppExit>;
  /** SIGKILL for the app and all its descendants. Safe after an exit, so it suits `afterEach`. */
  kill(): Promise<AppExit>;
}

const WINDOW_MS = 30_000;

/**
 * Starts a command with no shell, and resolves when it is ready. No process outlives the caller,
 * grandchildren included. Needs Linux or macOS.
 */
export async function startApp(
  command: string | readonly string[],
  options: {
    /** A URL that answers 2xx or 3xx when the app is ready, or else a text or pattern in its output. */
    ready: string | RegExp;
    /** Default: 30 000. */
    readyTimeoutMs?: number;
    cwd?: string;
    /** Added to this process's environment. */
    env?: Record<string, string | undefined>;
    /** Watches the providers' `async` methods, without waiting for them, for `AppExit.cut`. */
    audit?: boolean;
  },
): Promise<RunningApp> {
  if (!(options as Partial<typeof options> | undefined)?.ready) {
    throw new Error(
      'startApp: ready is missing. Give a URL, or a line that the app logs when it is ready.',
    );
  }
  return present(await launch(toArguments(command), options));
}

function toArguments(command: string | readonly string[]): readonly string[] {
  if (typeof command !== 'string') return command;
  if (!/["'`$&|;<>]|^\s*\w+=/.test(command)) return command.trim().split(/\s+/);
  throw new Error(
    `startApp: ${JSON.stringify(command)} needs a shell, and none is used. ` +
      "Give a list, like ['node', 'dist/main.js'], and put variables in env.",
  );
}

function present(app: AppProcess): RunningApp {
  const signal = (name = 'SIGTERM'): void => app.signal(name);
  const waitForExit = async ({ windowMs = WINDOW_MS } = {}): Promise<AppExit> =>
    (await app.waitForExit(windowMs)) ?? app.fail(`The app did not exit within ${windowMs} ms`);

  return {
    pid: app.pid,
    get output() {
      return app.output;
    },
    waitForOutput: async (pattern, { timeoutMs = WINDOW_MS } = {}) =>
      (await app.until(() => findInOutput(app, pattern), timeoutMs)) ??
      app.fail(`The app did not print ${String(pattern)} within ${timeoutMs} ms`),
    signal,
    waitForExit,
    stop(options) {
      signal(options?.signal);
      return waitForExit(options);
    },
    kill: () => app.kill(),
  };
}
