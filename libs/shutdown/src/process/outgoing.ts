import type { ChildProcess } from 'node:child_process';
import type { EventEmitter } from 'node:events';
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { basename } from 'node:path';
import type { Clock } from '../../../kit/src/clock.js';
import type { WorkKind } from '../engine/waiting-rules.js';
import type { InFlightEntry, Unit, WorkGroup } from '../engine/work.js';
import { onChannel } from '../support/channels.js';
import { atSymbol } from '../../../kit/src/objects.js';
import type { Patches } from '../../../kit/src/patches.js';

/** A collector that is up answers a request in the background within this time. */
const BACKGROUND_MS = 1_000;
/** A response body that has not moved for this long is taken to have no reader. */
const STALLED_AFTER_MS = 1_000;

/** How to tell the requests and child processes of libraries from the app's own. */
export interface KnownOutgoing {
  /** Whether the flush of a sink waits for it anyway. */
  readonly isAwaitedBySink: (request: ClientRequest) => boolean;
  /** Whether it is a monitoring agent's. */
  readonly isInBackground: (request: ClientRequest) => boolean;
  /** Each fits an argument of a child process that mostly idles, and that its library ends. */
  readonly idleChildren: readonly RegExp[];
}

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
    return clock.now() - this.stalled.since >= STALLED_AFTER_MS;
  }
}

type HttpRequest = ClientRequest & { res?: IncomingMessage };
/** A TLS socket's handle has that of its TCP socket as `_parent`. */
type Handle = { hasRef?(): boolean; _parent?: Handle } | null | undefined;

/** Whether its owner has unreferenced its socket, as monitoring agents do. */
function isUnreferenced(request: HttpRequest): boolean {
  const handle = (request.socket as { _handle?: Handle } | null)?._handle;
  return (handle?._parent ?? handle)?.hasRef?.() === false;
}

function httpCall(request: HttpRequest, clock: Clock, known: KnownOutgoing): Unit {
  let inBackgroundSince: number | undefined;
  return {
    get name() {
      return `${request.method} ${String(request.getHeader('host') ?? request.host)}`;
    },
    get kind() {
      // A response that nobody reads keeps its request open.
      const { destroyed, res } = request;
      const isOver = destroyed || (res && (res.complete || res.readableFlowing === null));
      if (isOver || known.isAwaitedBySink(request)) return 'abandoned';
      if (!isUnreferenced(request) && !known.isInBackground(request)) return 'outgoing';
      // An agent's stream never ends, and is not the app's work.
      inBackgroundSince ??= clock.now();
      return kindOf(clock.now() - inBackgroundSince >= BACKGROUND_MS);
    },
  };
}

function childCall(
  child: ChildProcess & { _handle?: { hasRef(): boolean } | null },
  known: KnownOutgoing,
): Unit {
  const [, first, second] = child.spawnargs;
  // `exec()` starts a shell, whose name would say nothing.
  const inShell =
    first === '-c' && /\bsh$/.test(child.spawnfile) && /^[\w./-]+(?=\s|$)/.exec(second ?? '');
  return {
    name: basename(inShell ? inShell[0] : child.spawnfile),
    get kind() {
      const idles = known.idleChildren.some((pattern) =>
        child.spawnargs.some((one) => pattern.test(one)),
      );
      return kindOf(!child._handle?.hasRef() || idles);
    },
  };
}

/** What begins during a flush is most likely that sink's own. It is awaited as a request in the background is. */
function inBackground(unit: Unit, clock: Clock): Unit {
  const endsAt = clock.now() + BACKGROUND_MS;
  return {
    name: unit.name,
    get kind() {
      return clock.now() < endsAt ? unit.kind : 'abandoned';
    },
  };
}

/** The entry leads to its app, which a test may drop while the socket lives on. So the listener has it weakly. */
function endOn(emitter: EventEmitter, event: string, entry: WeakRef<InFlightEntry>): void {
  emitter.once(event, () => entry.deref()?.end());
}

/** Reading it is what lets a fetch see that it has stalled. */
const look = ({ unit }: InFlightEntry): unknown => unit.kind;

/** The `fetch` and `http` requests and the child processes that are running. Node announces each, so nothing is patched. */
export class Outgoing {
  private readonly entries = new WeakMap<object, InFlightEntry>();
  /** How many flushes of our own are under way. */
  private flushes = 0;
  private isWatching = false;

  constructor(
    private readonly work: WorkGroup,
    private readonly clock: Clock,
    private readonly known: KnownOutgoing,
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
      const call = this.entries.get(request)?.unit as FetchCall | undefined;
      if (call) call.socket = socket;
    });
    for (const channel of ['undici:request:trailers', 'undici:request:error'])
      on<{ request: object }>(channel, ({ request }) => this.entries.get(request)?.end());
    // Older versions of Node have only the second, which comes once the request has been sent whole.
    for (const channel of ['http.client.request.created', 'http.client.request.start']) {
      on<{ request: ClientRequest }>(channel, ({ request }) => {
        const entry = this.add(request, httpCall(request, this.clock, this.known));
        if (entry) endOn(request, 'close', new WeakRef(entry));
      });
    }
    on<{ process: ChildProcess }>('child_process', ({ process: child }) => {
      // It is announced before it starts, which may throw.
      void Promise.resolve().then(() => {
        const entry =
          child.pid === undefined ? undefined : this.add(child, childCall(child, this.known));
        if (entry) endOn(child, 'exit', new WeakRef(entry));
      });
    });
  }

  async duringFlush(flush: () => unknown, timeUp: AbortSignal): Promise<void> {
    let isFlushing = true;
    const end = (): void => {
      if (isFlushing) this.flushes--;
      isFlushing = false;
    };
    this.flushes++;
    timeUp.addEventListener('abort', end);
    await new Promise((resolve) => resolve(flush())).finally(end);
  }

  private add(key: object, unit: Unit): InFlightEntry | undefined {
    if (this.entries.has(key)) return undefined;
    const entry = this.work.begin(this.flushes > 0 ? inBackground(unit, this.clock) : unit);
    entry.subject = key;
    entry.poll = look;
    this.entries.set(key, entry);
    return entry;
  }
}
