import type { Closable } from '../contract/built-in.js';

/** An ioredis or node-redis client, or a cluster of either. */
export interface RedisClient {
  readonly status?: string;
  readonly isOpen?: boolean;
  readonly isReady?: boolean;
  readonly isPubSubActive?: boolean;
  once(event: string, listener: () => void): RedisClient;
  quit(): Promise<unknown>;
  disconnect(): unknown;
  /** Private to ioredis: the commands that are not yet sent, and those not yet answered. */
  readonly offlineQueue?: CommandQueue;
  readonly commandQueue?: CommandQueue;
  readonly condition?: { subscriber: unknown } | null;
}

interface CommandQueue {
  toArray(): { command: { name: string; args: unknown[]; promise: Promise<unknown> } }[];
}

export const REDIS_ANSWER = 'an answer from Redis';

/**
 * Closing rejects the client's open commands. A library may await none of its own, so they are
 * marked as handled, or they would end the process. Whoever does await one still gets its error.
 */
function expectRejections(client: RedisClient): void {
  for (const queue of [client.offlineQueue, client.commandQueue]) {
    for (const { command } of queue?.toArray() ?? []) command.promise.catch(() => undefined);
  }
}

const BLOCKING = /^(b[lr]pop|brpoplpush|blmove|b[lz]mpop|bzpop(min|max))$/i;

/** Whether an ioredis client waits in a command such as BRPOP, behind which nothing else is answered. */
export function isBlocked({ commandQueue }: RedisClient): boolean {
  return (commandQueue?.toArray() ?? []).some(
    ({ command: { name, args } }) =>
      BLOCKING.test(name) ||
      (/^xread/i.test(name) && args.some((one) => /^block$/i.test(String(one)))),
  );
}

export function isSubscribed(client: RedisClient): boolean {
  return Boolean(client.condition?.subscriber ?? client.isPubSubActive);
}

export function cutRedis(
  client: RedisClient,
  disconnect = (): unknown => client.disconnect(),
): void {
  expectRejections(client);
  // node-redis throws or rejects if it has closed already.
  new Promise((resolve) => resolve(disconnect())).catch(() => undefined);
}

const quitting = new WeakMap<RedisClient, Promise<void>>();

/** Quits a client, once however many share it. */
export function quitRedis(client: RedisClient): Promise<void> {
  const quit = async (): Promise<void> => {
    if (client.status === 'end' || client.isOpen === false) return;
    // A client with `lazyConnect` would connect only to say goodbye.
    if (client.status === 'wait') return cutRedis(client);
    // In its handshake, ioredis 5 would send QUIT ahead of the commands that wait, and lose them.
    if (client.status === 'connect')
      await new Promise<void>((resolve) => client.once('ready', resolve).once('close', resolve));
    expectRejections(client);
    // It rejects when the app has closed the client a moment before.
    await client.quit().catch(() => cutRedis(client));
  };
  if (!quitting.has(client)) quitting.set(client, quit());
  return quitting.get(client) as Promise<void>;
}

/** How to close some clients, for a resource or a transport. */
export function closingRedis(
  clients: () => RedisClient[],
): Required<Pick<Closable, 'close' | 'cut' | 'waitsFor'>> {
  return {
    waitsFor: REDIS_ANSWER,
    close: () => Promise.all(clients().map(quitRedis)),
    cut: () => clients().forEach((client) => cutRedis(client)),
  };
}
