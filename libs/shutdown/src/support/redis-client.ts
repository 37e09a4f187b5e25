import { Turn, type Drain } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { CLOSE_CAP_MS } from '../contract/integration.js';

/** An ioredis or node-redis client. */
export interface RedisClient {
  readonly status?: string;
  readonly isOpen?: boolean;
  once(event: string, listener: () => void): RedisClient;
  quit(): Promise<unknown>;
  disconnect(): unknown;
  /** Private to ioredis: the commands that are not yet sent, and those not yet answered. */
  readonly offlineQueue?: CommandQueue;
  readonly commandQueue?: CommandQueue;
}

interface CommandQueue {
  toArray(): { command: { promise: Promise<unknown> } }[];
}

/**
 * This rejects the client's open commands. Socket.io's adapter awaits none of its own, so they are
 * marked as handled, or they would end the process. Whoever does await one still gets its error.
 */
async function disconnect(client: RedisClient): Promise<void> {
  for (const queue of [client.offlineQueue, client.commandQueue]) {
    for (const { command } of queue?.toArray() ?? []) command.promise.catch(() => undefined);
  }
  await client.disconnect();
}

const closing = new WeakMap<RedisClient, Promise<void>>();

/**
 * Quits a client, once however many share it, and cuts the connection when `signal` aborts.
 */
export function closeRedis(client: RedisClient, signal: AbortSignal): Promise<void> {
  const close = async (): Promise<void> => {
    if (client.status === 'end' || client.isOpen === false) return;
    const cut = (): void => void disconnect(client).catch(() => undefined);
    signal.addEventListener('abort', cut);
    // In its handshake, ioredis 5 would send QUIT ahead of the commands that wait, and lose them.
    if (client.status === 'connect')
      await new Promise<void>((resolve) => client.once('ready', resolve).once('close', resolve));
    // It rejects when the app has closed the client a moment before.
    await client.quit().catch(cut);
  };
  if (!closing.has(client)) closing.set(client, close());
  return closing.get(client) as Promise<void>;
}

export function redisCloser(name: string, clients: () => RedisClient[]): Drain {
  return {
    name,
    priority: Phase.Connections,
    turn: Turn.BuiltIn,
    timeoutMs: CLOSE_CAP_MS,
    pending: () => ['an answer from Redis'],
    run: ({ signal }) => Promise.all(clients().map((client) => closeRedis(client, signal))),
  };
}
