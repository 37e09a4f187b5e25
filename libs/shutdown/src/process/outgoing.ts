import type { ChildProcess } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { basename } from 'node:path';
import { clock, sleep } from '../support/clock.js';
import type { Patches } from '../support/patches.js';

const CHECK_EVERY_MS = 10;
/** The Sentry integration waits for these itself. */
const SENTRY_PATH = /\/api\/\d+\/envelope\//;
/** The sandboxes of Bull and BullMQ idle between jobs, and end with their worker. */
const SANDBOX = /[\\/]bull(mq)?[\\/](dist|lib)[\\/]/;

interface Call {
  readonly startedAt: number;
  /** Nothing if it no longer counts. Never a path, a query or an argument. */
  name(): string | undefined;
}

interface FetchRequest {
  readonly method: string;
  readonly origin: string | URL;
  readonly upgrade?: string | null;
}

function nameOfRequest(request: ClientRequest & { res?: IncomingMessage }): string | undefined {
  // A response that nobody reads keeps its request open.
  if (request.destroyed || request.res?.complete || SENTRY_PATH.test(request.path))
    return undefined;
  return `${request.method} ${String(request.getHeader('host') ?? request.host)}`;
}

function nameOfChild(
  child: ChildProcess & { _handle?: { hasRef(): boolean } | null },
): string | undefined {
  const [, first, second] = child.spawnargs;
  if (!child._handle?.hasRef() || child.spawnargs.some((one) => SANDBOX.test(one)))
    return undefined;
  // `exec()` starts a shell, whose name would say nothing.
  const inShell =
    first === '-c' && /\bsh$/.test(child.spawnfile) && /^[\w./-]+(?=\s|$)/.exec(second ?? '');
  return basename(inShell ? inShell[0] : child.spawnfile);
}

/** The `fetch` and `http` requests and the child processes that are running. Node announces each, so nothing is patched. */
export class Outgoing {
  private readonly calls = new Map<object, Call>();
  /** How many flushes of our own are under way. What begins meanwhile is taken to be theirs. */
  private flushes = 0;

  watch(patches: Patches): void {
    const on = <T>(channel: string, listener: (message: T) => void): void => {
      subscribe(channel, listener as (message: unknown) => void);
      patches.onRestore(() => unsubscribe(channel, listener as (message: unknown) => void));
    };
    on<{ request: FetchRequest }>('undici:request:create', ({ request }) => {
      const { method, origin, upgrade } = request;
      // Nothing announces the end of a WebSocket or a proxy's tunnel.
      if (!upgrade && method !== 'CONNECT')
        this.add(request, () => `${method} ${String(origin).replace(/^.*\/\/(.*@)?|\/$/g, '')}`);
    });
    for (const channel of ['undici:request:trailers', 'undici:request:error'])
      on<{ request: object }>(channel, ({ request }) => this.calls.delete(request));
    // Older versions of Node have only the second, which comes once the request has been sent whole.
    for (const channel of ['http.client.request.created', 'http.client.request.start']) {
      on<{ request: ClientRequest }>(channel, ({ request }) => {
        if (this.add(request, () => nameOfRequest(request)))
          request.once('close', () => this.calls.delete(request));
      });
    }
    on<{ process: ChildProcess }>('child_process', ({ process: child }) => {
      // It is announced before it starts, which may throw.
      queueMicrotask(() => {
        if (child.pid !== undefined && this.add(child, () => nameOfChild(child)))
          child.once('exit', () => this.calls.delete(child));
      });
    });
  }

  async ignoreDuring(flush: () => unknown, timeUp: AbortSignal): Promise<void> {
    let isFlushing = true;
    const end = (): void => {
      if (isFlushing) this.flushes--;
      isFlushing = false;
    };
    this.flushes++;
    timeUp.addEventListener('abort', end);
    await new Promise((resolve) => resolve(flush())).finally(end);
  }

  /** What began before `since` is a stream or a helper that lives as long as the app. */
  running(since: number): string[] {
    return [...this.calls.values()].flatMap(
      (call) => (call.startedAt >= since && call.name()) || [],
    );
  }

  async settle(since: number, capMs: number): Promise<void> {
    const endsAt = clock.now() + capMs;
    const isBusy = (): boolean => this.running(since).length > 0 && clock.now() < endsAt;
    while (isBusy()) {
      while (isBusy()) await sleep(CHECK_EVERY_MS);
      // For its caller to take the result, and perhaps to make the next call.
      await sleep(CHECK_EVERY_MS);
    }
  }

  private add(key: object, name: Call['name']): boolean {
    if (this.flushes > 0 || this.calls.has(key)) return false;
    return Boolean(this.calls.set(key, { startedAt: clock.now(), name }));
  }
}
