// @ts-check
// Counts instructions under callgrind. Unlike a time, that count does not depend on what else the machine does.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startApp } from 'nestjs-drain/testing';
import { ensureProgram } from '../scripts/programs.js';
import { hammer } from './load.js';
import { result } from './support.js';

const WARM_UP = 12_000;
const COUNTED = 4_000;

/** @param {object} config */
async function perRequest(config) {
  const folder = mkdtempSync(join(tmpdir(), 'nestjs-drain-callgrind-'));
  const valgrind = [
    ensureProgram('valgrind'),
    '--tool=callgrind',
    '--instr-atstart=no',
    `--callgrind-out-file=${folder}/out`,
  ];
  // One thread, so that code is optimised at the same point in each run.
  const node = [process.execPath, '--single-threaded', 'bench/app.js', JSON.stringify(config)];
  const app = await startApp([...valgrind, ...node], {
    ready: /ready \{.*\n/,
    readyTimeoutMs: 300_000,
  });
  /** @param {string} flag */
  const control = (flag) =>
    execFileSync('callgrind_control', [flag, String(app.pid)], { stdio: 'ignore' });
  try {
    const port = Number(/"port":(\d+)/.exec(app.output)?.[1]);
    await hammer(port, { count: WARM_UP });
    control('--instr=on');
    await hammer(port, { count: COUNTED });
    control('--dump');
    const dumps = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'utf8'));
    return Number(/^(?:totals|summary): (\d+)/m.exec(dumps.join('\n'))?.[1]) / COUNTED;
  } finally {
    await app.kill();
    rmSync(folder, { recursive: true });
  }
}

export async function instructions() {
  for (const adapter of ['express', 'fastify']) {
    const [stock, ours] = await Promise.all([
      perRequest({ adapter }),
      perRequest({ adapter, drain: true }),
    ]);
    const measured = `${Math.round(ours)}, stock ${Math.round(stock)}: ${(stock / ours).toFixed(3)}`;
    result(`Instructions of a request on ${adapter}`, measured);
  }
}
