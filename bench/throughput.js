// Wall-clock runs are too noisy for a 3% question. So two apps share one core at the same time,
// and each is rated by its work per second of its own CPU time. Stock against stock is the control.
import { hammer } from './load.js';
import { benchApp, median, repeat, result } from './support.js';

const ROUNDS = 7;
const CONTROL_ROUNDS = 3;
const WARM_UP_MS = 4_000;
const MEASURE_MS = 5_000;

/** The rate of the second app over that of the first, in fresh processes. */
async function ratio(configs) {
  const apps = await Promise.all(configs.map((config) => benchApp(config, { core: 0 })));
  const ask = () => Promise.all(apps.map((app) => app.ask()));
  const work = (forMs) => Promise.all(apps.map(({ port }) => hammer(port, { forMs })));
  await work(WARM_UP_MS);
  const before = await ask();
  await work(MEASURE_MS);
  const [first, second] = (await ask()).map(
    (now, index) => (now.done - before[index].done) / (now.cpuS - before[index].cpuS),
  );
  await Promise.all(apps.map((app) => app.kill()));
  return second / first;
}

async function compare(name, config, target) {
  const show = (ratios) =>
    `${median(ratios).toFixed(3)} (${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)})`;
  const control = await repeat(CONTROL_ROUNDS, () => ratio([config, config]));
  const ratios = await repeat(ROUNDS, () => ratio([config, { ...config, drain: true }]));
  result(
    `${name} per CPU second, against stock`,
    `${show(ratios)}; control ${show(control)}`,
    `${target} or more`,
    median(ratios) >= target,
  );
}

export async function emptyRoute() {
  for (const adapter of ['express', 'fastify'])
    await compare(`Empty requests on ${adapter}`, { adapter }, 0.97);
}

export async function realRoute() {
  for (const adapter of ['express', 'fastify'])
    await compare(`Catalogue requests on ${adapter}`, { adapter, catalogue: true }, 0.99);
}
