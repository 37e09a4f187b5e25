import type { Socket } from 'node:net';
import type { Closable, Context } from './contract/built-in.js';
import { GOODBYE_MS } from './limits.js';
import { unrefUntilUsed } from './unref.js';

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
  readonly stream?: Socket;
  /** Private to node-redis 5: the client behind the object that the app holds, and its open commands. */
  readonly _self?: RedisClient;
  _getQueue?(): { isEmpty(): boolean };
}

interface CommandQueue {
  readonly length: number;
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

export type Blocking = 'for a time' | 'for good';

/** Whether a command, as its words, holds its connection as BRPOP does, and whether it has a timeout. */
export function blockOf(command: unknown): Blocking | undefined {
  if (!Array.isArray(command) || !/^[bx]/i.test(String(command[0]))) return undefined;
  const [name = '', ...args] = command.map(String);
  let timeout: string | undefined;
  if (/^(b[lr]pop|brpoplpush|blmove|bzpop(min|max))$/i.test(name)) timeout = args.at(-1);
  else if (/^b[lz]mpop$/i.test(name)) timeout = args[0];
  else if (/^xread/i.test(name))
    timeout = args.find((_word, index) => /^block$/i.test(args[index - 1] ?? ''));
  if (timeout === undefined) return undefined;
  return Number(timeout) === 0 ? 'for good' : 'for a time';
}

/** How many BRPOPLPUSH calls it has open. Redis drops a job that it is handing over if such a client hangs up. */
export function countFetches(client: RedisClient | undefined): number {
  // A connection that is down has no fetch that Redis could answer.
  const open = client?.status === 'ready' ? client.commandQueue?.toArray() : undefined;
  return open?.filter(({ command }) => command.name === 'brpoplpush').length ?? 0;
}

/** The blocking fetches of a worker of Bull or BullMQ 4. Redis serves them one after the other. */
export interface Fetch {
  /** Of the worker, for the report. */
  readonly name: string;
  /** How long one takes to end by itself. */
  readonly timeoutMs: number;
  countOpen(): number;
  /** Of the clients with its name. Other instances' have the same, and fetch again. */
  clientIds(): Promise<string[]>;
  unblock(id: string): unknown;
  /** For a worker that can have several open. */
  hangUp?(): void;
}

/**
 * Ends each fetch as if it had timed out. Where Redis forbids `CLIENT`, this waits until one has
 * timed out, which shows that the queue is idle, and hangs up on the rest as stock Nest does. If none has
 * ended by then, that is a fault: one may hold a job, which would wait for the stall check.
 */
export async function endFetch(fetch: Fetch, context: Context): Promise<void> {
  const atFirst = fetch.countOpen();
  const isOver = (): boolean => fetch.countOpen() === 0;
  let isWaiting = true;
  const unblock = async (): Promise<void> => {
    const ids = isOver() ? [] : await fetch.clientIds();
    while (ids.length > 0 && !isOver() && isWaiting)
      await Promise.all(ids.map((id) => fetch.unblock(id)));
  };
  unblock().catch(() => undefined);
  const hasEnded = await context.wait(isOver, { ms: fetch.timeoutMs + GOODBYE_MS, silent: true });
  isWaiting = false;
  if (hasEnded) return;
  if (fetch.hangUp && fetch.countOpen() < atFirst) return fetch.hangUp();
  context.fault(
    `The last fetch of ${fetch.name}`,
    new Error('Redis did not answer it, so a job may wait for the stall check'),
  );
}

export function isSubscribed(client: RedisClient): boolean {
  return Boolean(client.condition?.subscriber ?? client.isPubSubActive);
}

/** The methods through which every command of node-redis 5 passes. */
const SENDERS = ['sendCommand', '_executeMulti', '_executePipeline'];

/** A client that waits in a blocking read is not idle: an item may be on its way to it. */
export function unrefIdleRedis(client: RedisClient): void {
  const { _self: inner, stream, commandQueue } = client;
  if (inner?._getQueue?.().isEmpty()) unrefUntilUsed(inner as object as Socket, SENDERS);
  else if (stream && client.status === 'ready' && commandQueue?.length === 0)
    unrefUntilUsed(stream);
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
