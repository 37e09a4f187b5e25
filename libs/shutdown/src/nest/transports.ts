// All that this package knows of Nest's transports and clients beyond their documented API.
// Tested with @nestjs/microservices 10 to 12.
import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { AmqpManager, QueueOptions } from '../../../kit/src/amqp.js';
import { warnMissing } from '../../../kit/src/log.js';
import { hasMembers } from '../../../kit/src/objects.js';
import type { AnyFunction, Patches } from '../../../kit/src/patches.js';
import type { RedisClient } from '../../../kit/src/redis-client.js';
import type { NestApp } from './apps.js';

export interface NatsConnection {
  subscribe(...args: unknown[]): { drain(): Promise<unknown> };
  flush(): Promise<unknown>;
  close(): Promise<unknown>;
}

export interface MqttClient extends EventEmitter {
  readonly connected: boolean;
  readonly disconnecting: boolean;
  readonly stream?: { destroy(): void };
  subscribe(topic: string, ...rest: unknown[]): unknown;
  unsubscribe(topics: string[], done: () => void): unknown;
}

/** amqp-connection-manager's channel, which outlasts a reconnection. */
export interface ManagedChannel {
  sendToQueue(...args: unknown[]): Promise<unknown>;
  close(): Promise<unknown>;
}

/** Where a transport or a client keeps its connection, once it has one. */
export interface Connections {
  readonly natsClient?: NatsConnection | null;
  readonly mqttClient?: MqttClient | null;
  readonly pubClient?: RedisClient | null;
  readonly subClient?:
    (RedisClient & Record<'unsubscribe' | 'punsubscribe', () => Promise<unknown>>) | null;
  readonly channel?: ManagedChannel | null;
  /** Beside `channel`: on a transport, and on a client. */
  readonly server?: AmqpManager | null;
  readonly client?: AmqpManager | null;
  /** On a TCP client. */
  readonly socket?: { netSocket?: Socket } | null;
}

/** Nest's `Server`, or a custom strategy. */
export interface Transport extends Connections {
  readonly options?: object;
  readonly deserializer?: { deserialize: AnyFunction };
  addHandler?(pattern: unknown, handler: AnyFunction, isEvent?: boolean, extras?: unknown): void;
  listen(callback: unknown): unknown;
  close(): unknown;
}

/** NATS and MQTT subscribe in this method. */
export interface SubscribingTransport<Client> extends Transport {
  bindEvents(client: Client): void;
}

export interface AmqpChannel {
  consume(...args: unknown[]): Promise<{ consumerTag: string }>;
  cancel(consumerTag: string): Promise<unknown>;
}

export interface RabbitTransport extends Transport {
  readonly options?: { queueOptions?: QueueOptions };
  readonly noAck: boolean;
  /** Called with each new channel, after a reconnection too. */
  setupChannel(channel: AmqpChannel, done: unknown): Promise<void>;
}

export interface KafkaMessage {
  readonly topic: string;
  readonly partition: number;
  readonly message: { offset: string };
}

export interface KafkaCommit {
  readonly payload: {
    topics: { topic: string; partitions: { partition: number | string; offset: string }[] }[];
  };
}

export interface KafkaTransport extends Transport {
  readonly options?: { run?: { autoCommit?: boolean }; consumer?: { maxWaitTimeInMs?: number } };
  readonly consumer?: {
    readonly events: { COMMIT_OFFSETS: string };
    on(event: string, listener: (event: KafkaCommit) => void): unknown;
    pause(topics: { topic: string }[]): void;
    stop(): Promise<void>;
  } | null;
  /** kafkajs commits the message's offset once this has resolved. */
  handleMessage(message: KafkaMessage): Promise<unknown>;
  sendMessage(...args: unknown[]): Promise<unknown>;
}

export interface GrpcTransport extends Transport {
  /** Despite its name, the server. */
  readonly grpcClient?: { tryShutdown(done: () => void): void } | null;
  /** Turns a handler into what grpc-js calls. */
  createServiceMethod(
    handler: AnyFunction,
    method: { path: string; responseStream: boolean },
    streaming: unknown,
  ): AnyFunction;
}

/** By members, since a custom strategy may borrow a `transportId`, and a subclass may have its own. */
const MEMBERS = {
  tcp: ['bindHandler', 'handleClose', 'handleMessage'],
  redis: ['createRedisClient', 'bindEvents'],
  nats: ['createNatsClient', 'bindEvents'],
  mqtt: ['createMqttClient', 'bindEvents'],
  rabbitmq: ['setupChannel', 'sendMessage', 'noAck'],
  kafka: ['assignReplyPartition', 'handleMessage', 'sendMessage', 'consumer'],
  grpc: ['createServiceMethod', 'loadProto'],
};
export type TransportKind = keyof typeof MEMBERS;

export function kindOf(transport: Transport): TransportKind | undefined {
  const kinds = Object.keys(MEMBERS) as TransportKind[];
  return kinds.find((kind) => hasMembers(transport, MEMBERS[kind]));
}

/** The transport of an app that is a microservice. */
export function transportOf(app: NestApp): Transport | undefined {
  if (!('setIsTerminated' in app)) return undefined;
  const { serverInstance, server } = app as { serverInstance?: Transport; server?: Transport };
  if (!serverInstance && !server) warnMissing('NestMicroservice.serverInstance');
  return serverInstance ?? server;
}

/** With `gracefulShutdown`, Nest's close would wait all over again, and drop an MQTT session's subscriptions. */
export function skipNestsOwnDrain(transport: Transport, patches: Patches): void {
  patches.set(transport, 'options', {
    ...transport.options,
    gracefulShutdown: false,
    gracePeriod: 0,
  });
}

/** A `ClientProxy`. */
export interface Client extends Connections {
  readonly createObserver: unknown;
  readonly dispatchEvent: unknown;
  emit: AnyFunction;
  /** These two are Kafka's. */
  emitBatch?: AnyFunction;
  readonly subscribeToResponseOf?: unknown;
  close: () => unknown;
  /** `ClientsModule` makes this the same function as `close`. */
  readonly onApplicationShutdown?: unknown;
}

export const CLIENT_MEMBERS = ['createObserver', 'dispatchEvent', 'emit', 'close'] as const;
