// @ts-check
// One life of the app: its start, its load, its signal and its faults.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { io } from 'socket.io-client';
import { AS_PID_1, onlyChildOf } from '../../scripts/pid-1.js';
import { openLink } from './link.js';

export const TIMING = { graceMs: 4_000, forceExitMarginMs: 1_000 };
/** The latest moment of the signal, by what it is counted from. */
const SIGNAL_WITHIN_MS = { start: 1_500, init: 150, ready: 500 };
const SEND_EVERY_MS = 40;
const GIVE_UP_MS = 60_000;

/**
 * Sends orders, streams and socket messages in turn. Returns a function that stops, and resolves
 * to the items whose answer came whole.
 *
 * @param {string} url
 */
function startLoad(url) {
  const socket = io(url, { transports: ['websocket'], forceNew: true, reconnection: false });
  /** @type {(path: string) => Promise<string>} */
  const post = (path) =>
    new Promise((resolve, reject) =>
      request(url + path, { method: 'POST', agent: false }, (answer) => resolve(text(answer)))
        .on('error', reject)
        .end(),
    );
  /** @type {Promise<string[]>[]} */
  const answers = [];
  const timer = setInterval(() => {
    const id = answers.length;
    const kind = ['order', 'stream', 'socket'][id % 3];
    const asking =
      kind !== 'socket'
        ? post(`/${kind}/${id}`)
        : socket.connected
          ? socket.emitWithAck('work', id)
          : undefined;
    const isWhole = Promise.resolve(asking).then(
      (answer) => /whole/.test(answer),
      () => false,
    );
    answers.push(isWhole.then((yes) => (yes ? [`${kind}-${id}`] : [])));
  }, SEND_EVERY_MS);
  return async () => {
    clearInterval(timer);
    if (socket.connected) await new Promise((resolve) => socket.once('disconnect', resolve));
    socket.close();
    return (await Promise.all(answers)).flat();
  };
}

/** @typedef {Awaited<ReturnType<typeof restart>>} Life */

/**
 * @param {import('./plan.js').Plan} plan
 * @param {{ prefix: string, databaseUrl: string, signal: NodeJS.Signals }} where
 */
export async function restart(plan, { prefix, databaseUrl, signal }) {
  const folder = mkdtempSync(join(tmpdir(), 'nestjs-drain-chaos-'));
  const [notes, reportFile] = [join(folder, 'notes'), join(folder, 'report.json')];
  writeFileSync(notes, '');
  const [redis, postgres] = [
    await openLink(String(process.env.REDIS_URL)),
    await openLink(databaseUrl),
  ];
  const options = { ...TIMING, delayMs: plan.delayMs, reportFile };
  // PID 1 ignores a signal that comes before any code has run, with any library or none.
  const isPid1 = plan.extras.includes('PID 1') && plan.signalFrom !== 'start';
  const [file = '', ...args] = [
    ...(isPid1 ? [...AS_PID_1, '--kill-child'] : []),
    process.execPath,
    'build/bundled/chaos.js',
  ];
  const child = spawn(file, args, {
    env: {
      PATH: process.env.PATH,
      NO_COLOR: '1',
      REDIS_URL: redis.url,
      REDIS_PREFIX: prefix,
      DATABASE_URL: postgres.url,
      FIXTURE: JSON.stringify({ ...plan, notes, options }),
    },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: GIVE_UP_MS,
    killSignal: 'SIGKILL',
  });
  let output = '';
  for (const pipe of [child.stdout, child.stderr]) pipe.on('data', (chunk) => (output += chunk));
  const exited = once(child, 'exit');
  const isAlive = () => child.exitCode === null && child.signalCode === null;
  const noted = () => readFileSync(notes, 'utf8');

  while (plan.signalFrom !== 'start' && isAlive() && !noted().includes(plan.signalFrom))
    await sleep(5);
  const port = /ready (\d+)/.exec(noted())?.[1];
  const stopLoad = port ? startLoad(`http://127.0.0.1:${port}`) : undefined;
  await sleep((SIGNAL_WITHIN_MS[plan.signalFrom] * plan.signalShare) / 100);

  const pid = isPid1 && isAlive() ? onlyChildOf(Number(child.pid)) : undefined;
  /** @param {NodeJS.Signals} name */
  const kill = (name) =>
    pid ? existsSync(`/proc/${pid}`) && process.kill(pid, name) : child.kill(name);
  if (plan.faults.includes('full stdout')) child.stdout.pause();
  const wasSignalled = kill(signal);
  const signalledAt = performance.now();
  /** @type {Partial<Record<import('./plan.js').Plan['faults'][number], () => unknown>>} */
  const fromOutside = {
    'Redis stopped': redis.stop,
    'Redis frozen': redis.freeze,
    'PostgreSQL stopped': postgres.stop,
    'PostgreSQL frozen': postgres.freeze,
    'second signal': () => kill('SIGINT'),
    'closed stdout': () => child.stdout.destroy(),
  };
  const faults = setTimeout(
    () => plan.faults.forEach((one) => fromOutside[one]?.()),
    plan.faultAfterMs,
  );
  const [code] = /** @type {[number | null]} */ (await exited);
  const durationMs = performance.now() - signalledAt;
  clearTimeout(faults);
  child.stdout.destroy();
  const answered = (await stopLoad?.()) ?? [];
  await Promise.all([redis.stop(), postgres.stop()]);

  /** @type {(word: string) => string[]} */
  const items = (word) => noted().match(new RegExp(`(?<=^${word} ).*`, 'gm')) ?? [];
  /** @type {{ ok: boolean, unfinished?: object } | undefined} */
  const report = existsSync(reportFile) ? JSON.parse(readFileSync(reportFile, 'utf8')) : undefined;
  const life = { wasSignalled, code, durationMs, report, answered, output };
  const work = {
    began: items('began'),
    failed: items('failed'),
    hadInit: noted().includes('init'),
  };
  rmSync(folder, { recursive: true });
  return { ...life, ...work };
}
