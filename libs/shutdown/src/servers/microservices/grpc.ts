import type { EventEmitter } from 'node:events';
import type { GrpcTransport } from '../../nest/transports.js';
import { CLOSE_CAP_MS, within } from '../../support/clock.js';
import { log } from '../../support/log.js';
import type { AnyFunction } from '../../support/patches.js';
import { whileSubscribed } from '../observables.js';
import type { MakePolicy } from './transport.js';

/**
 * Nest throws any error into the handler's stream of requests, unless its text has "cancelled" in it.
 * On Nest 10 that word must not come first.
 */
const UNAVAILABLE = {
  code: 14,
  details: 'The server is shutting down',
  toString: () => 'The call was cancelled',
};
const DELIVERY_CAP_MS = 2_000;
const AFTER_OVERRUN_CAP_MS = 100;

interface Call extends EventEmitter {
  write?(): boolean;
}

/** One call. It runs until its answer has been given and its handler has ended. */
class RunningCall {
  private holds = 0;
  private hasFailed = false;
  private readonly streamHolds: (() => void)[] = [];
  private end?: (hasFailed: boolean) => void;

  constructor(private readonly begin: () => (hasFailed: boolean) => void) {}

  /** Returns the function that lets go. `endStream` lets go of those that are the stream's. */
  hold(isStream: boolean): (hasFailed?: boolean) => void {
    let isHeld = true;
    const letGo = (hasFailed = false): void => {
      if (!isHeld) return;
      isHeld = false;
      this.hasFailed ||= hasFailed;
      if (--this.holds === 0) this.end?.(this.hasFailed);
    };
    if (this.holds++ === 0) this.end = this.begin();
    if (isStream) this.streamHolds.push(letGo);
    return letGo;
  }

  endStream(): void {
    this.streamHolds.forEach((letGo) => letGo());
  }
}

/** GOAWAY sends new calls elsewhere, and lets the running ones finish. */
export const grpcPolicy: MakePolicy<GrpcTransport> = (transport, { core, work }) => {
  const calls = new WeakMap<object, RunningCall>();
  const openStreams = new Set<Call>();
  /** Calls that ended in the shutdown, and whose client has not yet taken the answer. */
  const undelivered = new Map<Call, string>();
  let sessionsClosed: Promise<void> | undefined;

  /** The call is the last argument, or with `@GrpcStreamCall` the first. */
  const trackHandler = (handler: AnyFunction): AnyFunction =>
    new Proxy(handler, {
      async apply(_handler, self, args: object[]) {
        const running = calls.get((args[2] ?? args[0]) as object) as RunningCall;
        const letGo = running.hold(false);
        try {
          const result: unknown = await handler.apply(self, args);
          // Nest subscribes a moment later, and not at all if the client has gone.
          return whileSubscribed(result, () => running.hold(true));
        } catch (error) {
          letGo(true);
          throw error;
        } finally {
          letGo();
        }
      },
    });

  core.patches.wrap(transport, 'createServiceMethod', (create) => (handler, method, streaming) => {
    const serve = create(trackHandler(handler), method, streaming);
    const unit = { name: method.path };
    return (call: Call, callback?: AnyFunction): unknown => {
      const running = new RunningCall(() => work.begin(unit));
      const letGo = running.hold(true);
      const onAnswer = (): void => {
        if (core.isStopping) undelivered.set(call, unit.name);
        openStreams.delete(call);
        letGo();
      };
      calls.set(call, running);
      // grpc-js emits this when the call's HTTP/2 stream closes, however the call ended.
      call.on('cancelled', () => (onAnswer(), undelivered.delete(call)));
      if (method.responseStream) openStreams.add(call.once('finish', onAnswer));
      return serve(call, callback && ((...answer: unknown[]) => (callback(...answer), onAnswer())));
    };
  });

  // Nothing tells an endless stream from a long one.
  work.signal.addEventListener('abort', () => {
    if (openStreams.size > 0)
      log.info(`${openStreams.size} gRPC stream(s) ended with UNAVAILABLE at the deadline`);
    for (const call of [...openStreams]) {
      calls.get(call)?.endStream();
      // A write after the end would take the place of the status.
      call.write = () => true;
      call.emit('error', UNAVAILABLE);
    }
  });

  return {
    listens: true,
    tracksHandlers: true,
    closeCapMs: DELIVERY_CAP_MS + CLOSE_CAP_MS,
    stop() {
      const server = transport.grpcClient;
      if (server) sessionsClosed = new Promise((resolve) => server.tryShutdown(resolve));
    },
    // An idle client may be slow to hang up, which loses nothing.
    async beforeClose() {
      // A call that overran holds its connection open for good.
      const capMs = work.group.overrun.size > 0 ? AFTER_OVERRUN_CAP_MS : DELIVERY_CAP_MS;
      if (!sessionsClosed || (await within(capMs, sessionsClosed))) return;
      for (const name of new Set(undelivered.values()))
        core.fault(name, new Error('Its client did not take the answer in time'));
    },
  };
};
