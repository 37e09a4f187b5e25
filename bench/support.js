import { startApp } from 'nestjs-drain/testing';

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export async function repeat(times, measure) {
  const results = [];
  for (let round = 0; round < times; round++) results.push(await measure(round));
  return results;
}

/** Prints one line of the results. A missed target makes the run exit 1. */
export function result(what, measured, target, isMet) {
  console.log(
    `| ${what} | ${measured} | ${target ?? ''} | ${target ? (isMet ? 'met' : 'MISSED') : ''} |`,
  );
  if (target && !isMet) process.exitCode = 1;
}

/** Starts bench/app.js, or `config.main`. `ask()` resolves to its CPU time, its count of work done and its heap. */
export async function benchApp(config, { core = undefined } = {}) {
  const pinned = core === undefined ? [] : ['taskset', '-c', String(core)];
  const app = await startApp(
    [
      ...pinned,
      process.execPath,
      '--expose-gc',
      config.main ?? 'bench/app.js',
      JSON.stringify(config),
    ],
    { ready: /ready \{.*\n/ },
  );
  const [, ready] = await app.waitForOutput(/ready (\{.*)\n/);
  let asked = 0;
  return Object.assign(app, JSON.parse(ready), {
    async ask() {
      app.signal('SIGWINCH');
      return JSON.parse((await app.waitForOutput(new RegExp(`answer ${++asked} (.*)\n`)))[1]);
    },
  });
}

export async function sample(env, main = 'dist/apps/api/main.js', wrapper = []) {
  const app = await startApp([...wrapper, process.execPath, main], {
    ready: 'Listening on',
    env: { PORT: '0', ...env },
  });
  const [, url] = await app.waitForOutput(/Listening on (\S+)/);
  return Object.assign(app, { url });
}

export const ms = (value) => `${Math.round(value)} ms`;
