// Runs a command with all that it needs: npm packages, a fresh build, Redis and PostgreSQL.
// REDIS_URL and DATABASE_URL are used if set. Only servers that it started are ever stopped.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT, run } from './run.js';
import { Services } from './services.js';

const changedAt = (path) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function prepare() {
  if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
    run('npm', ['ci', '--include=dev', '--ignore-scripts', '--loglevel=error']);
  }
  const sources = ['libs', 'apps'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true })
      .filter((path) => /(?<!\.(spec|fixture|driver))\.ts$/.test(path))
      .map((path) => join(folder, path)),
  );
  if (
    changedAt('dist/apps/api/main.js') <
    Math.max(...sources.map(changedAt), changedAt('tsconfig.json'))
  ) {
    console.error('Building');
    run(process.execPath, ['scripts/build.js']);
  }
}

const [command, ...args] = process.argv.slice(2);
const services = new Services();
let child;
let isInterrupted = false;
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(signal, () => {
    isInterrupted = true;
    child?.kill(signal);
  });
}

process.exitCode = 1;
try {
  prepare();
  const env = {
    ...process.env,
    PATH: [join(ROOT, 'node_modules/.bin'), process.env.PATH].join(delimiter),
    REDIS_URL: process.env.REDIS_URL?.trim() || (await services.redis()),
    DATABASE_URL: process.env.DATABASE_URL?.trim() || (await services.postgres()),
  };
  if (!isInterrupted) {
    child = spawn(command, args, { cwd: ROOT, env, stdio: 'inherit' });
    process.exitCode = (await once(child, 'exit'))[0] ?? 1;
  }
} catch (error) {
  console.error(error.message);
} finally {
  await services.stop();
}
