// Tested with @grpc/grpc-js 1.14.
import type { EventEmitter } from 'node:events';
import { FLUSH_MS, GOODBYE_MS } from '../../../../kit/src/limits.js';
import type { InFlightEntry, Unit } from '../../engine/work.js';
import type { GrpcTransport } from '../../nest/transports.js';
import { log } from '../../../../kit/src/log.js';
import type { AnyFunction } from '../../../../kit/src/patches.js';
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

interface Call extends EventEmitter {
  write?(): boolean;
}

/** One call. It runs until its answer has been given and its handler has ended. */
interface RunningCall extends Unit {
  /** The entries that end with its stream. */
  readonly ofStream: InFlightEntry[];
}

/** GOAWAY sends new calls elsewhere, and lets the running ones finish. */
export const grpcPolicy: MakePolicy<GrpcTransport> = (transport, { core, work }) => {
  const calls = new WeakMap<object, RunningCall>();
  const openStreams = new Set<Call>();
  /** Calls that ended in the shutdown, and whose client has not yet taken the answer. */
  const undelivered = new Map<Call, string>();
  let sessionsClosed: Promise<void> | undefined;

  const holdStream = (running: RunningCall): InFlightEntry => {
    const entry = work.begin(running);
    running.ofStream.push(entry);
    return entry;
  };

  /** The call is the last argument, or with `@GrpcStreamCall` the first. */
  const trackHandler = (handler: AnyFunction): AnyFunction =>
    new Proxy(handler, {
      async apply(_handler, self, args: object[]) {
        const running = calls.get((args[2] ?? args[0]) as object) as RunningCall;
        const entry = work.begin(running);
        try {
          const result: unknown = await handler.apply(self, args);
          // Nest subscribes a moment later, and not at all if the client has gone.
          return whileSubscribed(result, () => holdStream(running));
        } catch (error) {
          entry.end(true);
          throw error;
        } finally {
          entry.end();
        }
      },
    });

  core.patches.wrap(transport, 'createServiceMethod', (create) => (handler, method, streaming) => {
    const serve = create(trackHandler(handler), method, streaming);
    return (call: Call, callback?: AnyFunction): unknown => {
      const running = { name: method.path, hasParts: true, ofStream: [] };
      const entry = holdStream(running);
      const onAnswer = (): void => {
        if (core.state.shutdown !== 'not started') undelivered.set(call, running.name);
        openStreams.delete(call);
        entry.end();
      };
      calls.set(call, running);
      // grpc-js emits this when the call's HTTP/2 stream closes, however the call ended.
      call.on('cancelled', () => {
        onAnswer();
        undelivered.delete(call);
      });
      if (method.responseStream) openStreams.add(call.once('finish', onAnswer));
      const respond = (...answer: unknown[]): void => {
        callback?.(...answer);
        onAnswer();
      };
      return serve(call, callback && respond);
    };
  });

  // Nothing tells an endless stream from a long one.
  work.signal.addEventListener('abort', () => {
    if (openStreams.size > 0)
      log.info(`${openStreams.size} gRPC stream(s) ended with UNAVAILABLE at the deadline`);
    for (const call of [...openStreams]) {
      calls.get(call)?.ofStream.forEach((entry) => entry.end());
      // A write after the end would take the place of the status.
      call.write = () => true;
      call.emit('error', UNAVAILABLE);
    }
  });

  return {
    listens: true,
    tracksHandlers: true,
    closeCapMs: FLUSH_MS + GOODBYE_MS,
    stop() {
      const server = transport.grpcClient;
      if (server) sessionsClosed = new Promise((resolve) => server.tryShutdown(resolve));
    },
    async beforeClose(budgetMs) {
      // An idle client may be slow to hang up, which loses nothing. A call that was cut holds its connection for good.
      const endsAt = core.clock.now() + (work.has('cut') ? 0 : Math.min(GOODBYE_MS, budgetMs / 2));
      let isClosed = !sessionsClosed;
      void sessionsClosed?.then(() => (isClosed = true));
      const isOver = (): boolean =>
        isClosed || (undelivered.size === 0 && core.clock.now() >= endsAt);
      if (await core.wait(isOver, { ms: Math.min(FLUSH_MS, budgetMs * 0.8), silent: true })) return;
      for (const name of new Set(undelivered.values()))
        core.fault(name, new Error('Its client did not take the answer in time'));
    },
  };
};
