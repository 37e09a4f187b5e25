// Wall-clock runs are too noisy for a 3% question. So two apps share one core at the same time,
// and each is rated by its work per second of its own CPU time. Stock against stock is the control.
import { setTimeout as sleep } from 'node:timers/promises';
import { removeKeys } from '../scripts/scratch.js';
import { addNoOps, hammer, openQueue } from './load.js';
import { benchApp, median, repeat, result } from './support.js';

const ROUNDS = 7;
const CONTROL_ROUNDS = 3;
const WARM_UP_MS = 4_000;
const MEASURE_MS = 5_000;

/** The rate of the second app over that of the first, in fresh processes. */
export async function ratio(configs, work) {
  const apps = await Promise.all(configs.map((config) => benchApp(config, { core: 0 })));
  const ask = () => Promise.all(apps.map((app) => app.ask()));
  await work(apps, WARM_UP_MS);
  const before = await ask();
  await work(apps, MEASURE_MS);
  const [first, second] = (await ask()).map(
    (now, index) => (now.done - before[index].done) / (now.cpuS - before[index].cpuS),
  );
  await Promise.all(apps.map((app) => app.kill()));
  return second / first;
}

const requests = (config) => (drain) =>
  ratio([config, { ...config, drain }], (apps, forMs) =>
    Promise.all(apps.map(({ port }) => hammer(port, { forMs }))),
  );

async function jobs(drain) {
  const prefix = `drain_bench_${process.pid}`;
  const queues = ['first', 'second'].map((name) => openQueue(name, prefix));
  for (const queue of queues) await queue.pause().then(() => addNoOps(queue, 50_000));
  const configs = [
    { prefix, queue: 'first' },
    { prefix, queue: 'second', drain },
  ];
  const measured = await ratio(configs, async (_apps, forMs) => {
    await Promise.all(queues.map((queue) => queue.resume()));
    await sleep(forMs);
  });
  await Promise.all(queues.map((queue) => queue.close()));
  await removeKeys(prefix);
  return measured;
}

/** `measure` is told whether the second app has the module. */
export async function compare(name, measure, target) {
  const show = (ratios) =>
    `${median(ratios).toFixed(3)} (${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)})`;
  const control = await repeat(CONTROL_ROUNDS, () => measure(false));
  const ratios = await repeat(ROUNDS, () => measure(true));
  result(
    `${name} per CPU second, against stock`,
    `${show(ratios)}; control ${show(control)}`,
    `${target} or more`,
    median(ratios) >= target,
  );
}

export async function throughput() {
  await compare('Express requests', requests({ adapter: 'express' }), 0.98);
  await compare('Fastify requests', requests({ adapter: 'fastify' }), 0.98);
  await compare('No-op jobs', jobs, 0.98);
}

export function providerRoute() {
  const config = { adapter: 'express', providers: 1, callsInRoute: 10 };
  return compare('Requests with ten provider calls', requests(config), 0.98);
}
