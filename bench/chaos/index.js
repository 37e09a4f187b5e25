// @ts-check
// Restarts an app with every kind of work under faults that are drawn from a seed.
import { Redis } from 'ioredis';
import { createScratch } from '../../scripts/scratch.js';
import { openQueue } from '../load.js';
import { buildProductionApp, CREATE_TABLE } from '../production.js';
import { judge, losses } from './judge.js';
import { planOf } from './plan.js';
import { restart } from './restart.js';

const LANES = 4;
const JOBS = Array.from({ length: 6 }, (_, index) => `job-early${index}`);
const ITEMS = Array.from({ length: 60 }, (_, index) => `item-${index}`);
/** A job that fails because PostgreSQL is down waits for another try, which no run lasts for. */
const RETRIES = { attempts: 100, backoff: 60_000 };

/** @typedef {Awaited<ReturnType<typeof createScratch>>} Scratch */

/**
 * Each order that the sample has answered must have its receipt, its audit entry and its job.
 *
 * @param {number[]} ids
 * @param {string} prefix
 * @param {Scratch['sql']} sql
 */
async function findUnpaid(ids, prefix, sql) {
  if (ids.length === 0) return [];
  const unwritten = await sql(
    `SELECT id FROM unnest($1::int[]) AS id WHERE id NOT IN (SELECT order_id FROM receipts)
      OR 'order ' || id || ' placed' NOT IN (SELECT entry FROM audit)`,
    [ids],
  );
  const summaries = openQueue('summaries', prefix);
  const jobs = await summaries
    .getJobs(['waiting', 'delayed', 'completed'])
    .finally(() => summaries.close());
  return [
    ...unwritten.map(({ id }) => `order ${id} lacks its receipt or its audit entry`),
    ...ids
      .filter((id) => !jobs.some(({ data }) => data.orderId === id))
      .map((id) => `order ${id} lacks its job`),
  ];
}

/**
 * @param {import('./plan.js').Plan} plan
 * @param {NodeJS.Signals} signal
 * @param {Scratch} scratch
 * @param {Redis} redis
 */
async function live(plan, signal, { name, env, sql }, redis) {
  const prefix = `${name}_${plan.seed}_${signal}`;
  const [plain, long] = [openQueue('plain', prefix), openQueue('long', prefix)];
  try {
    await plain.addBulk(
      JOBS.map((jobId) => ({ name: 'job', data: {}, opts: { jobId, ...RETRIES } })),
    );
    await long.add('long', { items: ITEMS }, { jobId: 'long', ...RETRIES });
    const life = await restart(plan, { prefix, databaseUrl: env.DATABASE_URL, signal });

    const ordered = life.answered.flatMap((item) =>
      item.startsWith('order') ? item.replace('order', 'job') : [],
    );
    const ids = new Set([
      ...JOBS,
      ...ordered,
      ...life.began.filter((item) => item.startsWith('job')),
    ]);
    const jobs = await Promise.all(
      [...ids].map(async (id) => ({ id, state: await plain.getJobState(id) })),
    );
    const state = await long.getJobState('long');
    /** @type {{ next: number, pending: number[] }} */
    const { next, pending } = JSON.parse(
      (await redis.hget(long.toKey('long'), 'nestjs-drain:checkpoint')) ??
        '{"next":0,"pending":[]}',
    );
    const done = ITEMS.filter(
      (_, index) => state === 'completed' || (index < next && !pending.includes(index)),
    );
    const rows = await sql('SELECT item FROM done WHERE run = $1', [prefix]);
    const unpaid = await findUnpaid(life.purchases, prefix, sql);
    return {
      life,
      stored: { rows: rows.map(({ item }) => String(item)), jobs, unpaid, long: { state, done } },
    };
  } finally {
    await Promise.all([plain.close(), long.close()]);
  }
}

/**
 * A restart with no fault should leave nothing unfinished, so what it has left is named.
 *
 * @param {import('./plan.js').Plan} plan
 * @param {import('./restart.js').Life} life
 */
function kindOfExit({ faults }, { code, report }) {
  const end = code === null ? 'the signal' : `code ${code}`;
  const left = report?.unfinished?.items;
  if (faults.length > 0) return `${end}, with faults${left ? ', unfinished' : ''}`;
  return `${end}, no fault${left ? `, unfinished: ${left.join(', ')}` : ''}`;
}

/**
 * Runs one restart for each plan. The control is killed, and then judged as if it had exited 0.
 *
 * @param {import('./plan.js').Plan[]} plans
 * @param {number} lanes
 */
export async function runChaos(plans, lanes) {
  const scratch = await createScratch();
  const redis = new Redis(String(process.env.REDIS_URL));
  const left = [...plans];
  /** @type {{ plan: object, broken: string[], output: string }[]} */
  const failures = [];
  /** @type {Record<string, number>} */
  const exits = {};
  async function lane() {
    for (let plan = left.shift(); plan; plan = left.shift()) {
      const { life, stored } = await live(plan, 'SIGTERM', scratch, redis);
      const broken = judge(plan, life, stored);
      if (broken.length > 0) failures.push({ plan, broken, output: life.output.slice(-3_000) });
      const kind = kindOfExit(plan, life);
      exits[kind] = (exits[kind] ?? 0) + 1;
    }
  }
  try {
    await scratch.sql(CREATE_TABLE);
    await Promise.all(Array.from({ length: lanes }, lane));
    const plan = {
      ...planOf(0),
      signalFrom: /** @type {const} */ ('ready'),
      signalShare: 80,
      faults: [],
      extras: [],
    };
    const { life, stored } = await live(plan, 'SIGKILL', scratch, redis);
    return { exits, failures, controlLosses: losses(plan, life, stored).length };
  } finally {
    await Promise.all([redis.quit(), scratch.remove()]);
  }
}

/** CHAOS_SEEDS is one seed, to replay it, or a range such as 1-250. */
export async function chaos() {
  const given = process.env.CHAOS_SEEDS?.trim() || '1-1000';
  const [, first, last = first] = /^(\d+)(?:\s*-\s*(\d+))?$/.exec(given) ?? [];
  const count = Number(last) - Number(first) + 1;
  if (!(count >= 1))
    throw new Error(`CHAOS_SEEDS (${given}) is not a seed or a range. Write 7, or 1-250.`);
  await buildProductionApp();
  const plans = Array.from({ length: count }, (_, index) => planOf(Number(first) + index));
  const { exits, failures, controlLosses } = await runChaos(plans, LANES);
  for (const { plan, broken, output } of failures)
    console.log(`\nBROKEN ${JSON.stringify(plan)}\n  ${broken.join('\n  ')}\n${output}`);
  console.log(`Seeds ${given}: ${failures.length} broke a rule. Exits: ${JSON.stringify(exits)}`);
  console.log(`The SIGKILL control was caught with ${controlLosses} losses.`);
  if (failures.length > 0 || controlLosses === 0) process.exitCode = 1;
}
