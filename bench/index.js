// Runs the benchmarks named as arguments, or all, and prints rows for docs/benchmarks.md.
import { drill, reactions } from './reactions.js';
import { rollingDeploy } from './rolling-deploy.js';
import { boot, memory, resumable, sockets } from './scale.js';
import { throughput } from './throughput.js';

const RESTARTS = 20;
const CONTENDERS = {
  'nestjs-drain': {},
  stock: { main: 'dist/apps/api/main.stock.js', checkPath: '/livez' },
  'stock with Terminus': { main: 'bench/peer.js', env: { PEER: 'terminus' } },
  'nestjs-graceful-shutdown': { main: 'bench/peer.js', checkPath: '/livez' },
};

async function rolling() {
  const pausesMs = Array.from({ length: RESTARTS }, (_, restart) => 200 + 37 * restart);
  for (const adapter of ['express', 'fastify']) {
    for (const [name, contender] of Object.entries(CONTENDERS)) {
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
      if (name === 'nestjs-drain' && !isClean) process.exitCode = 1;
    }
  }
}

const BENCHMARKS = { rolling, throughput, boot, sockets, memory, resumable, reactions, drill };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
const unknown = chosen.find((name) => !(name in BENCHMARKS));
if (unknown)
  throw new Error(
    `No benchmark is called "${unknown}". Use: ${Object.keys(BENCHMARKS).join(', ')}.`,
  );
for (const name of chosen) await BENCHMARKS[name]();
