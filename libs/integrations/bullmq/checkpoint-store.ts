import type { CheckpointStore } from '../../kit/src/contract/job-store.js';
import type { Job } from './shapes.js';

/** BullMQ's wrapper around ioredis or node-redis. Before 5.77, ioredis itself. */
interface Client {
  defineCommand(name: string, definition: { numberOfKeys: number; lua: string }): void;
  runCommand?(name: string, args: unknown[]): Promise<unknown>;
  [SAVE](args: unknown[]): Promise<unknown>;
  hget(key: string, field: string): Promise<string | null | undefined>;
  hdel(key: string, field: string): Promise<unknown>;
}

/** A field of the job's own hash: it goes with the job, and `updateData` cannot touch it. */
const FIELD = 'nestjs-drain:checkpoint';
const SAVE = 'nestjsDrainSaveCheckpoint';
const SAVE_IF_LOCKED = `
if redis.call('GET', KEYS[2]) ~= ARGV[1] or redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
redis.call('HSET', KEYS[1], ARGV[2], ARGV[3])
return 1`;
const prepared = new WeakSet<Client>();

/** Resolves to nothing on a backend other than Redis. */
export async function checkpointStore(
  job: Job,
): Promise<(CheckpointStore & { remove(): Promise<unknown> }) | undefined> {
  const client = (await (job.queue.backend ?? job.queue).client) as Client | undefined;
  if (typeof client?.defineCommand !== 'function') return undefined;
  if (!prepared.has(client)) client.defineCommand(SAVE, { numberOfKeys: 2, lua: SAVE_IF_LOCKED });
  prepared.add(client);
  const key = job.queue.toKey(String(job.id));
  return {
    load: async () => (await client.hget(key, FIELD)) ?? undefined,
    async save(json) {
      const args = [key, `${key}:lock`, job.token, FIELD, json];
      return (await (client.runCommand?.(SAVE, args) ?? client[SAVE](args))) === 1;
    },
    remove: () => client.hdel(key, FIELD),
  };
}
