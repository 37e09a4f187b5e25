// @ts-check
// One life of the app: its start, its load, its signal and its faults.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AS_PID_1, onlyChildOf } from '../../scripts/pid-1.js';
import { PRODUCTION_APP, startCollector } from '../production.js';
import { openLink } from './link.js';
import { startLoad } from './load.js';
import { graceOf, isPid1 } from './plan.js';

/** The latest moment of the signal, by what it is counted from. */
const SIGNAL_WITHIN_MS = { start: 1_500, init: 150, ready: 700 };
const GIVE_UP_MS = 45_000;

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
  const collector = await startCollector();
  const [file = '', ...args] = [
    ...(isPid1(plan) ? [...AS_PID_1, '--kill-child'] : []),
    process.execPath,
    PRODUCTION_APP,
  ];
  const child = spawn(file, args, {
    env: {
      PATH: process.env.PATH,
      NO_COLOR: '1',
      PORT: '0',
      HTTP_ADAPTER: plan.adapter,
      REDIS_URL: redis.url,
      REDIS_PREFIX: prefix,
      DATABASE_URL: postgres.url,
      JOB_ATTEMPTS: '100',
      MODEL_MS: '200',
      SHUTDOWN_GRACE_MS: String(graceOf(plan)),
      SHUTDOWN_DELAY_MS: String(plan.delayMs),
      SHUTDOWN_REPORT_FILE: reportFile,
      FIXTURE: JSON.stringify({ ...plan, notes, collector: collector.host }),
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

  const pid = isPid1(plan) && isAlive() ? onlyChildOf(Number(child.pid)) : undefined;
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
  const [code, endedBy] = /** @type {[number | null, string | null]} */ (await exited);
  const durationMs = performance.now() - signalledAt;
  clearTimeout(faults);
  child.stdout.destroy();
  const answers = (await stopLoad?.()) ?? { answered: [], purchases: [], errors: [] };
  const exports = collector.exports();
  collector.stop();
  await Promise.all([redis.stop(), postgres.stop()]);

  /** @type {(word: string) => string[]} */
  const items = (word) => noted().match(new RegExp(`(?<=^${word} ).*`, 'gm')) ?? [];
  /** @type {{ ok: boolean, unfinished?: { items: string[] } } | undefined} */
  const report = existsSync(reportFile) ? JSON.parse(readFileSync(reportFile, 'utf8')) : undefined;
  const life = { wasSignalled, code, endedBy, durationMs, report, ...answers, exports, output };
  const work = {
    began: items('began'),
    failed: items('failed'),
    hadInit: noted().includes('init'),
    hasServed: answers.answered.length > 0,
  };
  rmSync(folder, { recursive: true });
  return { ...life, ...work };
}
