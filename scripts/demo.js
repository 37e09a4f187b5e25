// @ts-check
// Deploys the sample twice under one load, without and with ShutdownModule, and counts what is left.
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { sample } from '../bench/support.js';
import { createScratch } from './scratch.js';

const ORDERS = 40;
const STREAMS = 5;
const WORDS_IN_A_STREAM = 10;
const ORDER_EVERY_MS = 50;
/** The last orders come after the deploy has begun, as a balancer takes a moment to notice. */
const LATE_ORDERS = 10;
const SETTLE_MS = 30_000;
/** The module serves this long after its signal. Stock Nest gets its signal this much later, as behind a `preStop` sleep. */
const NOTICE_MS = 1_000;
const SETTINGS = {
  SHUTDOWN_DELAY_MS: String(NOTICE_MS),
  PAYMENT_MS: '300',
  MAIL_MS: '1000',
  MODEL_MS: '1500',
};

/**
 * Resolves to the body of a good answer, or to nothing. Each call has a connection of its own.
 *
 * @param {string} url
 * @param {string} [body]
 * @returns {Promise<string | undefined>}
 */
function ask(url, body) {
  const options = {
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json' },
  };
  return new Promise((resolve) => {
    const fail = () => resolve(undefined);
    request(url, { ...options, agent: false }, (response) =>
      text(response).then(
        (all) => resolve(Number(response.statusCode) < 300 ? all : undefined),
        fail,
      ),
    )
      .on('error', fail)
      .end(body);
  });
}

/**
 * @param {Awaited<ReturnType<typeof sample>>} app
 * @param {number} signalAfterMs
 */
async function stopUnderLoad(app, signalAfterMs) {
  const orders = [];
  const streams = [];
  for (let order = 0; order < ORDERS; order++) {
    if (order === ORDERS - LATE_ORDERS - STREAMS)
      streams.push(...Array.from({ length: STREAMS }, () => ask(`${app.url}/advice`)));
    if (order === ORDERS - LATE_ORDERS) setTimeout(() => app.signal(), signalAfterMs);
    orders.push(ask(`${app.url}/orders`, '{"item":"tea"}'));
    await sleep(ORDER_EVERY_MS);
  }
  const { code } = await app.waitForExit();
  const words = (await Promise.all(streams)).map((all) => all?.match(/^data: /gm)?.length);
  return {
    code,
    answered: (await Promise.all(orders)).filter(Boolean).length,
    whole: words.filter((count) => count === WORDS_IN_A_STREAM).length,
  };
}

/** @param {string} main */
async function deploy(main) {
  const { name, env, sql, remove } = await createScratch();
  const connection = { url: env.REDIS_URL };
  const queues = ['summaries', 'notices'].map(
    (queue) => new Queue(queue, { prefix: name, connection }),
  );
  const start = () => sample({ ...SETTINGS, ...env }, `dist/apps/api/${main}.js`);
  /** @param {string} table */
  const rows = async (table) => Number((await sql(`SELECT count(*) FROM ${table}`))[0]?.count);
  const isBusy = async () => {
    for (const queue of queues)
      if (await queue.getJobCountByTypes('waiting', 'active')) return true;
    return false;
  };
  try {
    const { code, answered, whole } = await stopUnderLoad(
      await start(),
      main === 'main' ? 0 : NOTICE_MS,
    );
    // What is still queued is not lost, so the next instance gets to finish it.
    const next = await start();
    for (const endsAt = Date.now() + SETTLE_MS; Date.now() < endsAt && (await isBusy());)
      await sleep(100);
    await next.stop();
    return {
      code,
      counts: {
        'orders answered': [answered, ORDERS],
        'streamed answers whole': [whole, STREAMS],
        'orders in PostgreSQL': [await rows('orders'), ORDERS],
        'receipts, by a listener': [await rows('receipts'), ORDERS],
        'jobs completed in Redis': [await queues[0]?.getCompletedCount(), ORDERS],
        'their follow-up jobs': [await rows('notices'), ORDERS],
        'buffered audit entries': [await rows('audit'), 2 * ORDERS],
      },
    };
  } finally {
    await Promise.all(queues.map((queue) => queue.close()));
    await remove();
  }
}

/** @param {string[]} cells */
const printRow = ([label = '', ...cells]) =>
  console.log([label.padEnd(24), ...cells.map((cell) => cell.padEnd(19))].join(' ').trimEnd());
/** @param {(number | undefined)[] | undefined} count */
const show = ([kept = 0, all = 0] = []) =>
  `${String(kept).padStart(2)} of ${all}${kept < all ? `  ${all - kept} lost` : ''}`;

console.error('Deploying on stock Nest, and then with ShutdownModule\n');
const [stock, ours] = [await deploy('main.stock'), await deploy('main')];
const stockCounts = Object.values(stock.counts);
printRow(['', 'stock Nest', 'with ShutdownModule']);
Object.entries(ours.counts).forEach(([label, count], index) =>
  printRow([label, show(stockCounts[index]), show(count)]),
);
const isWhole = Object.values(ours.counts).every(([kept, all]) => kept === all);
process.exitCode = isWhole && ours.code === 0 ? 0 : 1;
