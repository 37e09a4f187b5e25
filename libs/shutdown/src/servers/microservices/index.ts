import { asHttpApp } from '../../nest/http-app.js';
import { kindOf, transportOf, type TransportKind } from '../../nest/transports.js';
import { log } from '../../../../kit/src/log.js';
import type { Server } from '../server.js';
import { drainClients } from './clients.js';
import { DrainedTransport } from './drained-transport.js';
import { grpcPolicy } from './grpc.js';
import { kafkaPolicy } from './kafka.js';
import { mqttPolicy, natsPolicy, redisPolicy } from './publish-subscribe.js';
import { rabbitPolicy } from './rabbitmq.js';
import { tcpPolicy } from './tcp.js';
import type { MakePolicy } from './transport.js';

const POLICIES: Record<TransportKind, MakePolicy<never>> = {
  tcp: tcpPolicy,
  redis: redisPolicy,
  nats: natsPolicy,
  mqtt: mqttPolicy,
  rabbitmq: rabbitPolicy,
  kafka: kafkaPolicy,
  grpc: grpcPolicy,
};

/** Nest's microservices, standalone and hybrid, and their clients. */
export const microservices: Server = {
  names: ['microservices'],
  create(core) {
    if (core.disabled.has('microservices')) return { bringsWork: () => false };
    const all: DrainedTransport[] = [];
    let isHybrid = false;
    return {
      onApp(app) {
        isHybrid ||= asHttpApp(app) !== undefined;
        const transport = transportOf(app);
        if (!transport) return;
        const kind = kindOf(transport);
        all.push(new DrainedTransport(transport, kind && POLICIES[kind], isHybrid, core));
        if (kind) return;
        log.warn(
          `${transport.constructor.name} is a custom transport, so it takes messages until it closes, ` +
            'and the last may lose its reply. Make it stop receiving on ShutdownService.stopSignal.',
        );
      },
      setup: (context) => drainClients(context, core),
      bringsWork: () => all.length > 0,
      stop: () =>
        all.filter(({ policy }) => policy.keepsMessages).forEach((one) => void one.stop()),
      listens: () => all.some(({ policy }) => policy.listens),
    };
  },
};
