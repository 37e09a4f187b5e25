// Restarts two instances of the sample in turn behind a proxy, under load, and counts the losses.
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { io } from 'socket.io-client';
import { freePort } from '../scripts/free-port.js';
import { AS_PID_1, onlyChildOf } from '../scripts/pid-1.js';
import { createScratch } from '../scripts/scratch.js';
import { startHaproxy } from './haproxy.js';
import { openQueue } from './load.js';
import { AGENTS, CREATE_TABLE, PRODUCTION_APP, startCollector } from './production.js';
import { sample } from './support.js';

const SOCKETS = 10;
const MAX_REQUESTS = 100_000;
/** Long enough for BullMQ's stall check to recover a job that was cut. */
const SETTLE_MS = 100_000;
const DELAY_MS = 1_500;
/** For the jobs that each instance adds, so that one run shows both kinds. */
const ATTEMPTS = ['1', '3'];
const SETTINGS = {
  SHUTDOWN_DELAY_MS: String(DELAY_MS),
  MAIL_MS: '100',
  PAYMENT_MS: '50',
  MODEL_MS: '100',
  REQUESTS_PER_MINUTE: '1000000',
};

/** Every other request comes on a new connection. */
function startTraffic(url, rate) {
  const agent = new Agent({ keepAlive: true });
  const answers = [];
  const post = () =>
    new Promise((resolve) => {
      const headers = { 'content-type': 'application/json' };
      const options = { agent: answers.length % 2 === 0 && agent, method: 'POST', headers };
      const fail = (error) => resolve(error.code);
      request(`${url}/orders`, options, (response) =>
        response
          .on('error', fail)
          .on('end', () => resolve(response.statusCode))
          .resume(),
      )
        .on('error', fail)
        .end('{"item":"tea"}');
    });
  const timer = setInterval(
    () => answers.length < MAX_REQUESTS && answers.push(post()),
    1_000 / rate,
  );
  return {
    answers,
    async stop() {
      clearInterval(timer);
      const all = await Promise.all(answers);
      agent.destroy();
      const failed = all.filter((answer) => answer !== 201);
      const failures = {};
      for (const answer of failed) failures[answer] = (failures[answer] ?? 0) + 1;
      return {
        requests: all.length,
        failedRequests: failed.length,
        ...(failed.length > 0 && { failures }),
      };
    },
  };
}

async function waitFor(isDone) {
  for (const endsAt = Date.now() + SETTLE_MS; Date.now() < endsAt && !(await isDone());)
    await sleep(100);
}

/** Each order must end as exactly one notice, by way of two jobs that each ran once. */
async function countJobs({ name, sql }) {
  const queues = ['summaries', 'notices'].map((queue) => openQueue(queue, name));
  const isEmpty = async (queue) =>
    (await queue.getJobCountByTypes('waiting', 'active', 'delayed')) === 0;
  await waitFor(async () => (await isEmpty(queues[0])) && isEmpty(queues[1]));

  const redis = new Redis(process.env.REDIS_URL);
  const counts = { failedWithOneAttempt: 0, failedWithRetries: 0, runAgain: 0 };
  for (const queue of queues) {
    for (const { opts } of await queue.getFailed())
      counts[opts.attempts > 1 ? 'failedWithRetries' : 'failedWithOneAttempt']++;
    const ids = await queue.getRanges(['completed', 'failed', 'active', 'waiting'], 0, -1);
    const runs = await Promise.all(ids.map((id) => redis.hmget(queue.toKey(id), 'stc', 'atm')));
    counts.runAgain += runs.filter(([stalls, attempts]) => stalls > 0 || attempts > 1).length;
  }
  await Promise.all([redis.quit(), ...queues.map((queue) => queue.close())]);
  const [rows] = await sql(`
    SELECT count(*) FILTER (WHERE sent = 0)::int AS "lostJobs", count(*) FILTER (WHERE sent > 1)::int AS "repeatedJobs"
    FROM (SELECT count(order_id) AS sent FROM orders LEFT JOIN notices ON order_id = id GROUP BY id) AS each`);
  const [events] = await sql(`
    SELECT count(*)::int AS "lostEvents" FROM orders LEFT JOIN receipts ON order_id = id WHERE order_id IS NULL`);
  return { ...counts, ...rows, ...events };
}

/**
 * `pausesMs` has the wait before each restart. Traffic goes on until `minRequests` are sent. With
 * `preStop`, an instance is taken out of the balancer a delay before its signal, as Kubernetes can.
 * With `production`, the instances are the production app, each under another agent. Unless that has
 * `stock`, which would never end there, the first is PID 1.
 */
export async function rollingDeploy({
  main,
  production,
  startProxy = startHaproxy,
  checkPath = '/readyz',
  preStop = false,
  env,
  pausesMs,
  rate,
  minRequests = 0,
}) {
  const scratch = await createScratch();
  const ports = [await freePort(), await freePort()];
  const collector = await startCollector();
  const isPid1 = (slot) => production && !production.stock && slot === 0;
  const start = (port) => {
    const slot = ports.indexOf(port);
    const fixture = { ...production, agent: AGENTS[slot], collector: collector.host };
    const own = {
      PORT: String(port),
      JOB_ATTEMPTS: ATTEMPTS[slot],
      FIXTURE: JSON.stringify(fixture),
    };
    const all = { ...scratch.env, ...SETTINGS, ...env, ...own };
    return sample(all, production ? PRODUCTION_APP : main, isPid1(slot) ? AS_PID_1 : []);
  };
  const stop = (slot) => {
    if (!isPid1(slot)) return apps[slot].stop();
    process.kill(onlyChildOf(apps[slot].pid), 'SIGTERM');
    return apps[slot].waitForExit();
  };
  let apps = [];
  let sockets = [];
  let proxy, traffic;
  try {
    await scratch.sql(CREATE_TABLE);
    apps = await Promise.all(ports.map(start));
    proxy = await startProxy(ports, checkPath);
    sockets = Array.from({ length: SOCKETS }, () =>
      io(proxy.url, {
        transports: ['websocket'],
        forceNew: true,
        reconnectionDelay: 100,
        reconnectionDelayMax: 500,
      }),
    );
    traffic = startTraffic(proxy.url, rate);

    const exits = [];
    for (const [restart, pauseMs] of pausesMs.entries()) {
      const slot = restart % 2;
      await sleep(pauseMs);
      if (preStop) await proxy.setState(ports[slot], 'drain').then(() => sleep(DELAY_MS));
      exits.push(await stop(slot).catch(() => apps[slot].kill()));
      apps[slot] = await start(ports[slot]);
      if (preStop) await proxy.setState(ports[slot], 'ready');
      await proxy.untilUp?.(ports[slot]);
    }
    await waitFor(
      () => traffic.answers.length >= minRequests && sockets.every(({ connected }) => connected),
    );
    const answers = await traffic.stop();
    // The last receipts are still on their way.
    const missing = `SELECT FROM orders LEFT JOIN receipts ON order_id = id
      WHERE order_id IS NULL AND id > (SELECT max(id) - ${rate} FROM orders)`;
    await waitFor(async () => (await scratch.sql(missing)).length === 0);
    return {
      ...answers,
      ...(await countJobs(scratch)),
      lostSockets: sockets.filter(({ connected }) => !connected).length,
      exitsWith0: exits.filter(({ code }) => code === 0).length,
      killed: exits.filter(({ signal }) => signal === 'SIGKILL').length,
    };
  } finally {
    await traffic?.stop();
    sockets.forEach((socket) => socket.close());
    await Promise.all([proxy?.stop(), ...apps.map((app) => app.kill())]);
    collector.stop();
    await scratch.remove();
  }
}
