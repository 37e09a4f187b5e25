import { randomUUID } from 'node:crypto';
import { Redis } from 'ioredis';
import pg from 'pg';

async function connect(url) {
  const client = new pg.Client(url);
  await client.connect();
  return client;
}

/**
 * A database and a Redis key prefix of one's own, so that servers given through REDIS_URL and
 * DATABASE_URL keep their data. `remove` deletes those two and nothing else.
 */
export async function createScratch() {
  const name = `drain_${randomUUID().slice(0, 8)}`;
  const url = new URL(process.env.DATABASE_URL);
  const admin = await connect(url.href);
  await admin.query(`CREATE DATABASE ${name}`).catch(async (cause) => {
    await admin.end();
    throw new Error(
      `Could not create a scratch database (${cause.message}). Grant CREATEDB, or unset DATABASE_URL.`,
      { cause },
    );
  });
  url.pathname = name;
  const database = await connect(url.href);

  return {
    name,
    env: { DATABASE_URL: url.href, REDIS_URL: process.env.REDIS_URL, REDIS_PREFIX: name },
    /** @type {(text: string, values?: unknown[]) => Promise<import('pg').QueryResultRow[]>} */
    sql: async (text, values) => (await database.query(text, values)).rows,
    async remove() {
      await database.end();
      await admin.query(`DROP DATABASE ${name} WITH (FORCE)`);
      await admin.end();
      await removeKeys(name);
    },
  };
}

export async function removeKeys(prefix) {
  const redis = new Redis(process.env.REDIS_URL);
  for await (const keys of redis.scanStream({ match: `${prefix}*`, count: 5_000 })) {
    if (keys.length > 0) await redis.unlink(keys);
  }
  await redis.quit();
}
