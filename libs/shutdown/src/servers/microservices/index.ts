import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import {
  asRedisTransport,
  TransportId,
  transportOf,
  type Transport,
} from '../../nest/transports.js';
import { LAST_DELIVERY_CAP_MS, within } from '../../support/clock.js';
import type { AnyFunction } from '../../support/patches.js';
import { whileSubscribed } from '../observables.js';
import type { Core, Server } from '../server.js';
import { redisPolicy } from './redis.js';
import { tcpPolicy } from './tcp.js';
import type { TransportPolicy } from './transport.js';

/** A broker's client may have offsets to commit and a group to leave. */
const BROKER_CLOSE_CAP_MS = 5_000;

function policyFor(transport: Transport, { patches }: Core): TransportPolicy {
  if (transport.transportId === TransportId.Tcp) return tcpPolicy();
  if (transport.transportId === TransportId.Redis)
    return redisPolicy(asRedisTransport(transport), patches);
  // Refusing could lose a message, so any other transport is served until it closes.
  const listens = transport.transportId === TransportId.Grpc;
  return { closeCapMs: BROKER_CLOSE_CAP_MS, listens, close: (close) => close() };
}

function adopt(transport: Transport, policy: TransportPolicy, core: Core): void {
  const { patches } = core;
  const label = transport.constructor.name;
  const work = core.addWork();
  let intakeStopped: Promise<unknown> | undefined;

  function track(name: string, handler: AnyFunction, isEvent = false): AnyFunction {
    const unit = { name };
    // A proxy, since Nest chains the handlers of one event through their properties.
    return new Proxy(handler, {
      apply: (_handler, self, args: unknown[]) =>
        policy.intercept?.(args.at(-1), isEvent) ??
        work.run(unit, async () =>
          whileSubscribed<unknown>(await handler.apply(self, args), () => work.begin(unit)),
        ),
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
    (listen) => (done) => (core.isEnding ? undefined : core.ports.addOpenedBy(() => listen(done))),
  );

  core.add({
    name: `${label} intake`,
    priority: Phase.Intake,
    turn: Turn.BuiltIn,
    run: () => void (intakeStopped = policy.stopIntake?.()),
  });
  work.awaitIn({
    name: `${label} handlers`,
    priority: Phase.Jobs,
    turn: Turn.BuiltIn,
    async run(settled) {
      if (intakeStopped) await within(LAST_DELIVERY_CAP_MS, intakeStopped);
      await settled();
    },
  });
  work.awaitIn({
    name: `${label} late handlers`,
    priority: Phase.Sockets,
    turn: Turn.Before,
    quiet: true,
  });
  core.add({
    name: `${label} close`,
    priority: Phase.Sockets,
    turn: Turn.BuiltIn,
    timeoutMs: policy.closeCapMs,
    run({ signal }) {
      const close = transport.close.bind(transport);
      // Nest's dispose would close it a second time.
      patches.set(transport, 'close', () => undefined);
      return policy.close(close, signal);
    },
  });
}

/** Nest microservices, standalone and hybrid: running handlers finish and reply, then it closes. */
export const microservices: Server = {
  names: ['microservices'],
  create(core) {
    const policies: TransportPolicy[] = [];
    return {
      onApp(app) {
        const transport = core.disabled.has('microservices') ? undefined : transportOf(app);
        if (!transport) return;
        const policy = policyFor(transport, core);
        policies.push(policy);
        adopt(transport, policy, core);
      },
      bringsWork: () => policies.length > 0,
      listens: () => policies.some(({ listens }) => listens),
    };
  },
};
