import type { CheckpointStore } from '../../resumable/checkpoint.js';

/** BullMQ's wrapper around ioredis or node-redis; before 5.77, ioredis itself. */
interface Client {
  defineCommand(name: string, definition: { numberOfKeys: number; lua: string }): void;
  runCommand?(name: string, args: unknown[]): Promise<unknown>;
  [SAVE](args: unknown[]): Promise<unknown>;
  hget(key: string, field: string): Promise<string | null | undefined>;
  hdel(key: string, field: string): Promise<unknown>;
}

export interface StoredJob {
  readonly id?: string;
  readonly token?: string;
  /** Protected: for a running job, its worker. BullMQ 6 keeps the client in a backend. */
  readonly queue: {
    readonly client?: Promise<Client>;
    readonly backend?: { client?: Promise<Client> };
    toKey(id: string): string;
  };
  moveToCompleted(...args: unknown[]): Promise<unknown>;
}

/** A field of the job's own hash: it goes with the job, and `updateData` cannot touch it. */
const FIELD = 'nestjs-drain:checkpoint';
const SAVE = 'nestjsDrainSaveCheckpoint';
const SAVE_IF_LOCKED = `
if redis.call('GET', KEYS[2]) ~= ARGV[1] or redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
redis.call('HSET', KEYS[1], ARGV[2], ARGV[3])
return 1`;

const prepared = new WeakSet<Client>();

export async function redisStore(job: StoredJob): Promise<CheckpointStore> {
  const client = await (job.queue.backend ?? job.queue).client;
  if (typeof client?.defineCommand !== 'function') {
    throw new Error("ResumableJobs: checkpoints need BullMQ's Redis backend.");
  }
  if (!prepared.has(client)) client.defineCommand(SAVE, { numberOfKeys: 2, lua: SAVE_IF_LOCKED });
  prepared.add(client);
  const key = job.queue.toKey(String(job.id));

  // Kept until the job has completed, since the processor may go on after its last checkpoint.
  // Removed then, so that a completed job that is retried by hand starts from the beginning.
  const moveToCompleted = job.moveToCompleted.bind(job);
  Object.defineProperty(job, 'moveToCompleted', {
    configurable: true,
    value: async (...args: unknown[]) => {
      const next = await moveToCompleted(...args);
      client.hdel(key, FIELD).catch(() => undefined);
      return next;
    },
  });

  return {
    load: async () => (await client.hget(key, FIELD)) ?? undefined,
    async save(json) {
      const args = [key, `${key}:lock`, job.token, FIELD, json];
      return (await (client.runCommand?.(SAVE, args) ?? client[SAVE](args))) === 1;
    },
  };
}
