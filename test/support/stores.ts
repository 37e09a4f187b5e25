import { randomUUID } from 'node:crypto';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { createScratch, removeKeys } from '../../scripts/scratch.js';
import { defer } from './cleanup';

/** The message by which a PostgreSQL client says goodbye. */
export const TERMINATE = Buffer.from('X\0\0\0\x04');

export function redis() {
  const client = new Redis(process.env.REDIS_URL);
  defer(() => client.quit());
  return client;
}

function queuesOf(prefix: string) {
  const queues = new Map<string, Queue>();
  defer(() => Promise.all([...queues.values()].map((queue) => queue.close())));
  return (name: string) => {
    if (!queues.has(name))
      queues.set(name, new Queue(name, { prefix, connection: { url: process.env.REDIS_URL } }));
    return queues.get(name);
  };
}

/** A Redis key prefix for one test. */
export function keyspace() {
  const prefix = `drain_${randomUUID().slice(0, 8)}`;
  defer(() => removeKeys(prefix));
  return { prefix, env: { REDIS_PREFIX: prefix }, queue: queuesOf(prefix) };
}

/** A database and a key prefix for one test. */
export async function stores() {
  const scratch = await createScratch();
  defer(() => scratch.remove());
  return { ...scratch, queue: queuesOf(scratch.name) };
}

/** The names of the events in a queue's stream, such as `stalled` and `failed`. */
export async function queueEvents(queue: Queue) {
  const entries = await redis().xrange(queue.toKey('events'), '-', '+');
  return entries.map(([, fields]) => fields[1]);
}

/** For clients that take no URL. */
export function redisOptions(url: string) {
  const { hostname: host, port, username, password } = new URL(url);
  return { host, port: Number(port || 6379), username, password };
}
