import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { io } from 'socket.io-client';
import { removeKeys } from '../scripts/scratch.js';
import { addNoOps, hammer, openQueue } from './load.js';
import { KINDS } from './pending-calls.js';
import { benchApp, median, ms, repeat, result } from './support.js';

const PREFIX = `drain_bench_${process.pid}`;
/** Ten times the input may take this many times as long. */
const LINEAR = 12;

function linear(what, small, large) {
  result(what, `${ms(small)} and ${ms(large)}`, `${LINEAR} times or less`, large <= LINEAR * small);
}

const BOOT_ROUNDS = 36;

/** With the fixed cost left in, even quadratic growth would pass. So each round also runs an empty app. */
export async function growth() {
  const measure = async (providers) => {
    const app = await benchApp({ providers, drain: true });
    return { buildMs: app.buildMs, exitMs: (await app.stop()).durationMs };
  };
  const rounds = await repeat(BOOT_ROUNDS, async () => [
    await measure(0),
    await measure(500),
    await measure(5_000),
  ]);
  const added = (what) =>
    [1, 2].map((size) => median(rounds.map((round) => round[size][what] - round[0][what])));
  linear('Boot time that 500 and 5 000 providers add', ...added('buildMs'));
  linear('Shutdown time that 500 and 5 000 hooks add', ...added('exitMs'));
}

/** Each round also runs with no calls, and that cost is subtracted. */
export async function pending() {
  const measure = async (kind, count) => {
    const app = await benchApp({ drain: true, pending: { kind, count } });
    app.signal('SIGURG');
    const [, running] = await app.waitForOutput(/running took (\S+)\n/);
    const { code, output } = await app.stop();
    const [, draining, left] = /the drain took (\S+) and left (\d+)/.exec(output);
    if (code !== 0 || left !== '0') throw new Error(output);
    return { running: Number(running), draining: Number(draining) };
  };
  for (const kind of KINDS) {
    const rounds = await repeat(3, () => repeat(3, (size) => measure(kind, [0, 1e4, 1e5][size])));
    for (const stage of ['running', 'draining']) {
      const added = [1, 2].map((size) =>
        median(rounds.map((round) => round[size][stage] - round[0][stage])),
      );
      linear(`CPU of 10 000 and 100 000 pending calls, ${kind}, ${stage}`, ...added);
    }
  }
}

async function drainSockets(count) {
  const app = await benchApp({ drain: true, gateway: true });
  const connect = () => {
    const client = io(`http://127.0.0.1:${app.port}`, {
      transports: ['websocket'],
      forceNew: true,
      reconnection: false,
    });
    return new Promise((resolve, reject) =>
      client.on('connect', resolve).on('connect_error', reject),
    );
  };
  await repeat(count / 100, () => Promise.all(Array.from({ length: 100 }, connect)));
  const { code, durationMs, output } = await app.stop();
  if (code !== 0) throw new Error(output);
  return durationMs;
}

export async function sockets() {
  linear(
    'Drain of 500 and 5 000 sockets',
    median(await repeat(3, () => drainSockets(500))),
    median(await repeat(3, () => drainSockets(5_000))),
  );
}

export async function memory() {
  const app = await benchApp({
    drain: true,
    collect: true,
    adapter: 'fastify',
    queue: 'memory',
    prefix: PREFIX,
  });
  const queue = openQueue('memory', PREFIX);
  const heaps = await repeat(10, async () => {
    await hammer(app.port, { count: 100_000 });
    await addNoOps(queue, 10_000);
    for (
      let check = 0;
      check < 600 && (await queue.getJobCountByTypes('waiting', 'active')) > 0;
      check++
    )
      await sleep(100);
    return app.ask();
  });
  await Promise.all([app.kill(), queue.close()]);
  await removeKeys(PREFIX);
  const [first, last] = [heaps[0], heaps.at(-1)].map(({ heap }) => heap / 2 ** 20);
  result(
    `Heap after 110 000 and ${heaps.at(-1).done} requests and jobs`,
    `${first.toFixed(1)} and ${last.toFixed(1)} MB`,
    'flat (1 MB)',
    last - first < 1,
  );
}

export async function abandoned() {
  const app = await benchApp({ drain: true, collect: true, abandons: true });
  const heaps = await repeat(10, () => hammer(app.port, { count: 10_000 }).then(() => app.ask()));
  await app.kill();
  const [first, last] = [heaps[0], heaps.at(-1)].map(({ heap }) => heap / 2 ** 20);
  result(
    `Heap after ${heaps[0].done} and ${heaps.at(-1).done} requests, of which a third never settle`,
    `${first.toFixed(1)} and ${last.toFixed(1)} MB`,
    'flat (1 MB)',
    last - first < 1,
  );
}

export async function resumable() {
  const app = await benchApp({ drain: true, queue: 'long', prefix: PREFIX });
  const queue = openQueue('long', PREFIX);
  const redis = new Redis(process.env.REDIS_URL);
  const run = async (count) => {
    const { id } = await queue.add('long', {
      ids: Array.from({ length: count }, (_, index) => `item-${index}`),
    });
    let bytes = 0;
    for (
      let check = 0;
      check < 6_000 && !(await redis.hget(queue.toKey(id), 'finishedOn'));
      check++
    ) {
      bytes = Math.max(bytes, await redis.hstrlen(queue.toKey(id), 'nestjs-drain:checkpoint'));
      await sleep(20);
    }
    const { finishedOn, processedOn } = await queue.getJob(id);
    return { tookMs: finishedOn - processedOn, bytes };
  };
  await run(20_000);
  const rounds = await repeat(5, async () => [await run(10_000), await run(100_000)]);
  const of = (size, what) => median(rounds.map((round) => round[size][what]));
  linear('forEach over 10 000 and 100 000 items', of(0, 'tookMs'), of(1, 'tookMs'));
  result(
    'Its largest checkpoint',
    `${of(0, 'bytes')} and ${of(1, 'bytes')} bytes`,
    'grows only by digits',
    of(1, 'bytes') - of(0, 'bytes') <= 2,
  );
  await Promise.all([app.kill(), queue.close(), redis.quit()]);
  await removeKeys(PREFIX);
}
