// How soon the sample reacts. Each figure is the worst of five runs.
import { spawnSync } from 'node:child_process';
import { freePort } from '../scripts/free-port.js';
import { createScratch } from '../scripts/scratch.js';
import { Services } from '../scripts/services.js';
import { openQueue } from './load.js';
import { ms, repeat, result, sample } from './support.js';

async function worstOf(what, limitMs, measure) {
  const times = await repeat(5, async () => {
    const scratch = await createScratch();
    const apps = [];
    const start = async (env) => apps[apps.push(await sample({ ...scratch.env, ...env })) - 1];
    try {
      return await measure(start, scratch);
    } finally {
      await Promise.all(apps.map((app) => app.kill()));
      await scratch.remove();
    }
  });
  result(what, ms(Math.max(...times)), `under ${limitMs} ms`, Math.max(...times) < limitMs);
}

const post = (url) =>
  fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: '{"item":"tea"}',
  });

async function lastWorkToExit(start, { name }) {
  const app = await start({ MODEL_MS: '1000' });
  await post(`${app.url}/orders`);
  await app.waitForOutput('Summarising order 1');
  const signalledAt = Date.now();
  const { durationMs } = await app.stop();
  const queue = openQueue('summaries', name);
  const { finishedOn } = await queue.getJob('1').finally(() => queue.close());
  return signalledAt + durationMs - finishedOn;
}

const deadRedis = (signal) => async (start) => {
  const services = new Services();
  const app = await start({ REDIS_URL: await services.redis() });
  await app.waitForOutput('Took the lead');
  services.signal(signal);
  const { durationMs } = await app.stop();
  services.signal('SIGCONT');
  await services.stop();
  return durationMs;
};

async function mirroring(start) {
  const app = await start({ MIRROR_MS: '25' });
  await post(`${app.url}/mirrors`);
  await app.waitForOutput('Mirroring repository-1\n');
  return app;
}

async function interruptMirror(start) {
  const app = await mirroring(start);
  await app.waitForOutput('Mirroring repository-200\n');
  return (await app.stop()).durationMs;
}

async function peerTakesOver(start) {
  const app = await mirroring(start);
  const peer = await start();
  const signalledAt = performance.now();
  app.signal();
  await peer.waitForOutput('Resuming mirrors job 1');
  return performance.now() - signalledAt;
}

async function standbyTakesOver(start, { sql }) {
  const leader = await start({ TOTALS_MS: '5000' });
  await leader.waitForOutput('Took the lead');
  const standby = await start({ TOTALS_MS: '0' });
  await leader.stop();
  await standby.waitForOutput('Took the lead');
  await standby.stop();
  const [first, second] = await sql('SELECT started, ended FROM totals ORDER BY started');
  return second.started - first.ended;
}

export async function reactions() {
  await worstOf('Last job done to exit, without Sentry', 100, lastWorkToExit);
  await worstOf('Idle signal to exit, Redis killed', 3_000, deadRedis('SIGKILL'));
  await worstOf('Idle signal to exit, Redis frozen', 3_000, deadRedis('SIGSTOP'));
  await worstOf('Signal to exit in a mirror job', 1_000, interruptMirror);
  await worstOf('Signal to a live peer resuming that job', 2_000, peerTakesOver);
  await worstOf("End of the leader's work to the standby's start", 1_000, standbyTakesOver);
}

export async function drill() {
  const scratch = await createScratch();
  const codes = await repeat(20, async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    const args = [
      'dist/cli/main.js',
      'drill',
      '--url',
      `${url}/orders`,
      '--body',
      '{"item":"tea"}',
      '--ready',
      '/readyz',
    ];
    const env = { ...process.env, ...scratch.env, PORT: new URL(url).port, MODEL_MS: '100' };
    return spawnSync(process.execPath, [...args, '--', process.execPath, 'dist/apps/api/main.js'], {
      env,
    }).status;
  });
  await scratch.remove();
  const passes = codes.filter((code) => code === 0).length;
  result(
    'Drills that the sample passes, with no delay',
    `${passes} of 20`,
    '20 of 20',
    passes === 20,
  );
}
