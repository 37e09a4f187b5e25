import type { ChildProcess } from 'node:child_process';
import type { EventEmitter } from 'node:events';
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { basename } from 'node:path';
import type { Clock } from '../../../kit/src/clock.js';
import { GOODBYE_MS } from '../../../kit/src/limits.js';
import type { WorkKind } from '../engine/waiting-rules.js';
import type { Hold, Unit, WorkGroup } from '../engine/work.js';
import { onChannel } from '../support/channels.js';
import { atSymbol } from '../../../kit/src/objects.js';
import type { Patches } from '../../../kit/src/patches.js';

/** The Sentry integration waits for these itself. */
const SENTRY_PATH = /\/api\/\d+\/envelope\//;
/** The requests of New Relic, and Datadog's for its telemetry and its settings. */
const AGENT_PATH = /^\/(agent_listener\/|telemetry\/proxy\/api\/v2\/apmtelemetry|v0\.7\/config$)/;
/** Elastic's agent and OpenTelemetry's exporters say who they are. */
const AGENT_NAME = /^(apm-agent-nodejs|OTel-OTLP-Exporter)/;
const AGENT_MS = 1_000;
/** The sandboxes of Bull and BullMQ idle between jobs, and end with their worker. */
const SANDBOX = /[\\/]bull(mq)?[\\/](dist|lib)[\\/]/;

interface FetchRequest {
  readonly method: string;
  readonly origin: string | URL;
  readonly upgrade?: string | null;
}

const kindOf = (isAbandoned: unknown): WorkKind => (isAbandoned ? 'abandoned' : 'outgoing');

// A name never has a path, a query or an argument.

class FetchCall implements Unit {
  socket?: Socket;
  private stalled = { atByte: -1, since: 0 };

  constructor(
    private readonly request: FetchRequest,
    private readonly clock: Clock,
  ) {}

  get name(): string {
    const { method, origin } = this.request;
    return `${method} ${String(origin).replace(/^.*\/\/(.*@)?|\/$/g, '')}`;
  }

  get kind(): WorkKind {
    return kindOf(this.hasStalled());
  }

  /** Nothing shows whether a body has a reader. One that has none pauses undici's parser for good. */
  private hasStalled(): boolean {
    const { socket, clock } = this;
    if (!socket || !atSymbol<{ paused?: boolean } | null>(socket, 'parser')?.paused) return false;
    const atByte = socket.bytesRead - socket.readableLength;
    if (atByte !== this.stalled.atByte) this.stalled = { atByte, since: clock.now() };
    return clock.now() - this.stalled.since >= GOODBYE_MS;
  }
}

type HttpRequest = ClientRequest & { res?: IncomingMessage };
/** A TLS socket's handle has that of its TCP socket as `_parent`. */
type Handle = { hasRef?(): boolean; _parent?: Handle } | null | undefined;

/** Whether it is a monitoring agent's, or has a socket that its owner has unreferenced, as agents do. */
function isInBackground(request: HttpRequest): boolean {
  const handle = (request.socket as { _handle?: Handle } | null)?._handle;
  return (
    (handle?._parent ?? handle)?.hasRef?.() === false ||
    AGENT_PATH.test(request.path) ||
    AGENT_NAME.test(String(request.getHeader('user-agent'))) ||
    request.hasHeader('datadog-meta-lang')
  );
}

function httpCall(request: HttpRequest, clock: Clock): Unit {
  let inBackgroundSince: number | undefined;
  return {
    get name() {
      return `${request.method} ${String(request.getHeader('host') ?? request.host)}`;
    },
    get kind() {
      // A response that nobody reads keeps its request open.
      const { destroyed, res, path } = request;
      const isOver = destroyed || (res && (res.complete || res.readableFlowing === null));
      if (isOver || SENTRY_PATH.test(path)) return 'abandoned';
      if (!isInBackground(request)) return 'outgoing';
      // A collector that is up answers within a second. An agent's stream never ends, and is not the app's work.
      inBackgroundSince ??= clock.now();
      return kindOf(clock.now() - inBackgroundSince >= AGENT_MS);
    },
  };
}

function childCall(child: ChildProcess & { _handle?: { hasRef(): boolean } | null }): Unit {
  const [, first, second] = child.spawnargs;
  // `exec()` starts a shell, whose name would say nothing.
  const inShell =
    first === '-c' && /\bsh$/.test(child.spawnfile) && /^[\w./-]+(?=\s|$)/.exec(second ?? '');
  return {
    name: basename(inShell ? inShell[0] : child.spawnfile),
    get kind() {
      return kindOf(!child._handle?.hasRef() || child.spawnargs.some((one) => SANDBOX.test(one)));
    },
  };
}

/** The hold leads to its app, which a test may drop while the socket lives on. So the listener has it weakly. */
function releaseOn(emitter: EventEmitter, event: string, hold: WeakRef<Hold>): void {
  emitter.once(event, () => hold.deref()?.release());
}

/** Reading it is what lets a fetch see that it has stalled. */
const look = ({ unit }: Hold): unknown => unit.kind;

/** The `fetch` and `http` requests and the child processes that are running. Node announces each, so nothing is patched. */
export class Outgoing {
  private readonly holds = new WeakMap<object, Hold>();
  /** How many flushes of our own are under way. What begins meanwhile is taken to be theirs. */
  private flushes = 0;
  private isWatching = false;

  constructor(
    private readonly work: WorkGroup,
    private readonly clock: Clock,
  ) {}

  /** Further calls do nothing. */
  watch(patches: Patches): void {
    if (this.isWatching) return;
    this.isWatching = true;
    const on = <T>(channel: string, listener: (message: T) => void): void =>
      patches.onRestore(onChannel(channel, listener));
    on<{ request: FetchRequest }>('undici:request:create', ({ request }) => {
      // Nothing announces the end of a WebSocket or a proxy's tunnel.
      if (!request.upgrade && request.method !== 'CONNECT')
        this.add(request, new FetchCall(request, this.clock));
    });
    on<{ request: object; socket: Socket }>('undici:client:sendHeaders', ({ request, socket }) => {
      const call = this.holds.get(request)?.unit as FetchCall | undefined;
      if (call) call.socket = socket;
    });
    for (const channel of ['undici:request:trailers', 'undici:request:error'])
      on<{ request: object }>(channel, ({ request }) => this.holds.get(request)?.release());
    // Older versions of Node have only the second, which comes once the request has been sent whole.
    for (const channel of ['http.client.request.created', 'http.client.request.start']) {
      on<{ request: ClientRequest }>(channel, ({ request }) => {
        const hold = this.add(request, httpCall(request, this.clock));
        if (hold) releaseOn(request, 'close', new WeakRef(hold));
      });
    }
    on<{ process: ChildProcess }>('child_process', ({ process: child }) => {
      // It is announced before it starts, which may throw.
      void Promise.resolve().then(() => {
        const hold = child.pid === undefined ? undefined : this.add(child, childCall(child));
        if (hold) releaseOn(child, 'exit', new WeakRef(hold));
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

  private add(key: object, unit: Unit): Hold | undefined {
    if (this.flushes > 0 || this.holds.has(key)) return undefined;
    const hold = this.work.hold(unit);
    hold.subject = key;
    hold.poll = look;
    this.holds.set(key, hold);
    return hold;
  }
}
