import { isObservable } from 'rxjs';
import { within } from '../../engine/clock.js';
import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import { warnMissingSeam } from '../../support/log.js';
import type { AnyFunction } from '../../support/patches.js';
import { clock } from '../../support/clock.js';
import { WorkSet } from '../../engine/ledger.js';
import { LAST_DELIVERY_CAP_MS, type Host, type Integration } from '../../contract/integration.js';
import { redisPolicy } from './redis.js';
import { tcpPolicy } from './tcp.js';
import type { Transport, TransportPolicy } from './transport.js';

/** Values of Nest's `Transport` enum. */
const TCP = 0;
const REDIS = 1;
const GRPC = 4;
/** A broker's client may have offsets to commit and a group to leave. */
const BROKER_CLOSE_CAP_MS = 5_000;

/** Nest microservices, standalone and hybrid: running handlers finish and reply, then it closes. */
export function microservices(host: Host): Integration {
  const { patches } = host;
  let listens = false;

  function policyFor(transport: Transport): TransportPolicy {
    if (transport.transportId === TCP) return tcpPolicy();
    if (transport.transportId === REDIS) return redisPolicy(transport as object, patches);
    // Refusing could lose a message, so any other transport is served until it closes.
    const isGrpc = transport.transportId === GRPC;
    return { closeCapMs: BROKER_CLOSE_CAP_MS, listens: isGrpc, close: (close) => close() };
  }

  function adopt(transport: Transport): void {
    const policy = policyFor(transport);
    const label = transport.constructor.name;
    const running = new WorkSet();
    /** For a transport that keeps delivering: messages from `Intake` on, and from `Sockets` on. */
    const late = new WorkSet();
    const last = new WorkSet();
    let current = running;
    let intakeStopped: Promise<unknown> | undefined;
    listens ||= policy.listens ?? false;

    function track(name: string, handler: AnyFunction, isEvent = false): AnyFunction {
      // A proxy, since Nest chains the handlers of one event through their properties.
      return new Proxy(handler, {
        apply(_handler, self, args: unknown[]) {
          const refusal = policy.intercept?.(args.at(-1), isEvent);
          if (refusal) return refusal;
          const set = current;
          const handling = Promise.resolve(handler.apply(self, args)).then((result: unknown) =>
            isObservable(result) ? set.whileSubscribed({ name }, result) : result,
          );
          return set.during({ name }, handling);
        },
      });
    }

    patches.wrap(transport, 'addHandler', (add) => (pattern, handler, isEvent, extras) => {
      const name = typeof pattern === 'string' ? pattern : JSON.stringify(pattern);
      add(pattern, track(name, handler, isEvent), isEvent, extras);
    });
    // After a signal during init, main.ts goes on to listen. It must never take a message.
    patches.wrap(
      transport,
      'listen',
      (listen) => (done) =>
        host.isEnding ? undefined : host.ports.addOpenedBy(() => listen(done)),
    );

    host.add({
      name: `${label} intake`,
      priority: Phase.Intake,
      turn: Turn.BuiltIn,
      run: () => {
        intakeStopped = policy.stopIntake?.();
        if (!intakeStopped) current = late;
      },
    });
    host.add({
      name: `${label} handlers`,
      priority: Phase.Jobs,
      turn: Turn.BuiltIn,
      pending: () => running.names(),
      run: async () => {
        if (intakeStopped) await within(clock, LAST_DELIVERY_CAP_MS, intakeStopped);
        await running.idle();
      },
    });
    host.add({
      name: `${label} late handlers`,
      priority: Phase.Sockets,
      turn: Turn.Before,
      quiet: true,
      pending: () => late.names(),
      run: () => {
        current = last;
        return late.idle();
      },
    });
    host.add({
      name: `${label} close`,
      priority: Phase.Sockets,
      turn: Turn.BuiltIn,
      timeoutMs: policy.closeCapMs,
      pending: () => last.names(),
      run: async ({ signal }) => {
        const close = transport.close.bind(transport);
        // Nest's dispose would close it a second time.
        patches.set(transport, 'close', () => undefined);
        await policy.close(close, signal);
        await last.idle();
      },
    });
  }

  return {
    meet(app) {
      if (!('setIsTerminated' in app)) return;
      const { serverInstance, server } = app as { serverInstance?: Transport; server?: Transport };
      const transport = serverInstance ?? server;
      if (transport) adopt(transport);
      else warnMissingSeam('NestMicroservice.serverInstance');
    },
    listens: () => listens,
  };
}
