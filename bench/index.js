// Runs the benchmarks named as arguments, or all, and prints rows for bench/README.md.
import { spawnSync } from 'node:child_process';
import { brokers } from './brokers.js';
import { chaos } from './chaos/index.js';
import { instructions } from './instructions.js';
import { startNginx } from './nginx.js';
import { buildProductionApp } from './production.js';
import { drill, reactions } from './reactions.js';
import { rollingDeploy } from './rolling-deploy.js';
import { abandoned, growth, memory, pending, resumable, sockets } from './scale.js';
import { emptyRoute, realRoute } from './throughput.js';

const RESTARTS = 20;
/** One with no delay or readiness route of its own gets the same notice from the platform. */
const PRE_STOP = { checkPath: '/livez', preStop: true };
const CONTENDERS = {
  'nestjs-drain': {},
  'nestjs-drain, the production app with preStop': { production: {}, ...PRE_STOP },
  'stock, with preStop': { main: 'dist/apps/api/main.stock.js', ...PRE_STOP },
  Terminus: { main: 'bench/rivals/terminus.js' },
  'nestjs-graceful-shutdown, with preStop': {
    main: 'bench/rivals/graceful-shutdown.js',
    ...PRE_STOP,
  },
  'tuned by hand': { main: 'bench/rivals/by-hand.js' },
};

const NO_NOTICE = { startProxy: startNginx, env: { SHUTDOWN_DELAY_MS: '' } };
const BEHIND_NGINX = {
  'nestjs-drain': { production: {}, ...NO_NOTICE },
  stock: { production: { stock: true }, ...NO_NOTICE },
};

async function rolling(adapter, contenders = CONTENDERS) {
  await buildProductionApp();
  const pausesMs = Array.from({ length: RESTARTS }, (_, restart) => 200 + 37 * restart);
  for (const [name, contender] of Object.entries(contenders)) {
    const env = { ...contender.env, HTTP_ADAPTER: adapter };
    const counts = await rollingDeploy({
      ...contender,
      env,
      pausesMs,
      rate: 100,
      minRequests: 10_000,
    });
    console.log(`${name} on ${adapter}: ${JSON.stringify(counts)}`);
    const { requests, exitsWith0, ...losses } = counts;
    const isClean =
      requests >= 10_000 && exitsWith0 === RESTARTS && !Object.values(losses).some(Boolean);
    if (name.startsWith('nestjs-drain') && !isClean) process.exitCode = 1;
  }
}

function twin(seeds, command, ...args) {
  const env = { TWIN_SEEDS: seeds, ...process.env };
  if (spawnSync(command, [...args, 'test/twin'], { env, stdio: 'inherit' }).status !== 0)
    process.exitCode = 1;
}

const BENCHMARKS = {
  rolling: () => rolling('express'),
  'rolling-fastify': () => rolling('fastify'),
  'rolling-nginx': () => rolling('express', BEHIND_NGINX),
  ...{ brokers, chaos, pending, growth },
  twin: () => twin('1-500', 'jest'),
  'twin-ecosystem': () =>
    twin('1-100', process.execPath, 'scripts/integration.js', 'ecosystem', '--'),
  instructions,
  'empty-route': emptyRoute,
  'real-route': realRoute,
  ...{ sockets, memory, abandoned, resumable, reactions, drill },
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
const unknown = chosen.find((name) => !(name in BENCHMARKS));
if (unknown)
  throw new Error(
    `No benchmark is called "${unknown}". Use: ${Object.keys(BENCHMARKS).join(', ')}.`,
  );
for (const name of chosen) await BENCHMARKS[name]();
