import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { io } from 'socket.io-client';
import { removeKeys } from '../scripts/scratch.js';
import { addNoOps, hammer, openQueue } from './load.js';
import { benchApp, median, ms, repeat, result } from './support.js';

const PREFIX = `drain_bench_${process.pid}`;
/** Ten times the input may take this many times as long. */
const LINEAR = 12;

function linear(what, small, large) {
  result(what, `${ms(small)} and ${ms(large)}`, `${LINEAR} times or less`, large <= LINEAR * small);
}

const BOOT_ROUNDS = 36;
const PLAYERS = {
  stock: {},
  control: {},
  floor: { onlyImports: true },
  ours: { drain: true },
};

/**
 * The players take turns to go first, so drift hits all alike. The control is stock again, and
 * the floor is stock that imports the package and does not use it.
 */
async function bootAndExit(providers, target) {
  const players = Object.keys(PLAYERS);
  const rounds = await repeat(BOOT_ROUNDS, async (round) => {
    const results = {};
    for (const turn of players.keys()) {
      const who = players[(round + turn) % players.length];
      const app = await benchApp({ providers, ...PLAYERS[who] });
      results[who] = { bootMs: app.bootMs, exitMs: (await app.stop()).durationMs };
    }
    return results;
  });
  const of = (who, what) => median(rounds.map((round) => round[who][what]));
  const ratio = (who) => median(rounds.map((round) => round[who].bootMs / round.stock.bootMs));
  if (target) {
    result(
      `Boot with ${providers} providers, against stock`,
      `${ratio('ours').toFixed(3)} (${ms(of('ours', 'bootMs'))}, stock ${ms(of('stock', 'bootMs'))}); control ${ratio('control').toFixed(3)}; floor ${ratio('floor').toFixed(3)}`,
      `${target} or less`,
      ratio('ours') <= target,
    );
  }
  return of;
}

export async function boot() {
  const idle = await bootAndExit(0);
  const [ours, stock] = [idle('ours', 'exitMs'), idle('stock', 'exitMs')];
  result(
    'Idle signal to exit',
    `${ms(ours)}, stock ${ms(stock)}; control ${ms(idle('control', 'exitMs'))}`,
    'within 10 ms of stock',
    ours - stock <= 10,
  );
  await bootAndExit(500, 1.03);
  await bootAndExit(5_000, 1.08);
}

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

export async function calls() {
  const measure = async (who) => {
    const app = await benchApp({ providers: 1, timesCalls: true, ...PLAYERS[who] });
    const answers = await repeat(5, () => app.ask());
    await app.kill();
    return median(answers.map(({ callNs }) => callNs));
  };
  const rounds = await repeat(5, async () => (await measure('ours')) - (await measure('stock')));
  const addedNs = median(rounds);
  result(
    'What tracking adds to a provider call',
    `${Math.round(addedNs)} ns`,
    'under 100 ns',
    addedNs < 100,
  );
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
