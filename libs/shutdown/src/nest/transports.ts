import { warnMissing } from '../support/log.js';
import type { AnyFunction } from '../support/patches.js';
import type { RedisClient } from '../support/redis-client.js';
import type { NestApp } from './apps.js';

/** Nest's `Server`, or a custom strategy. */
export interface Transport {
  readonly transportId?: number | symbol;
  addHandler?(pattern: unknown, handler: AnyFunction, isEvent?: boolean, extras?: unknown): void;
  listen(callback: unknown): unknown;
  close(): unknown;
}

/** Values of Nest's `Transport` enum. */
export const TransportId = { Tcp: 0, Redis: 1, Grpc: 4 } as const;

/** The transport of an app that is a microservice. */
export function transportOf(app: NestApp): Transport | undefined {
  if (!('setIsTerminated' in app)) return undefined;
  const { serverInstance, server } = app as { serverInstance?: Transport; server?: Transport };
  if (!serverInstance && !server) warnMissing('NestMicroservice.serverInstance');
  return serverInstance ?? server;
}

/** Protected members of `ServerRedis`, set once it listens. */
export interface RedisTransport {
  readonly pubClient?: RedisClient;
  readonly subClient?: RedisClient & Record<'unsubscribe' | 'punsubscribe', () => Promise<unknown>>;
}

export function asRedisTransport(transport: Transport): RedisTransport {
  if (!('createRedisClient' in transport)) warnMissing('ServerRedis.createRedisClient');
  return transport as RedisTransport;
}
