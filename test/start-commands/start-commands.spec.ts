// Runs each start command as PID 1. What really happens must be what the boot and `check` say.
import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { startApp } from 'nestjs-drain/testing';
import { asPid1 } from '../../libs/cli/src/drill/pid-1';
import { fixturePath, FIXTURES, tempFolder } from '../support/apps';
import { check, project } from '../support/check';
import { defer } from '../support/cleanup';

const NODE = 'node main.cjs';
const YARN_4 = 'yarn@4.19.0';
const TRAP = `${NODE} &\np=$!\ntrap 'kill $p' TERM\nwait $p`;
/** A command that ignores the signal gives no event to wait for, and is killed as a platform would. */
const WINDOW_MS = 4_000;

interface Setting {
  /** The `start` script of package.json. */
  start?: string;
  /** The text of `run.sh`. */
  script?: string;
  isAlpine?: boolean;
  manager?: string;
}
type Row = [command: string[], setting?: Setting];

const WORKS: Row[] = [
  [['node', 'main.cjs']],
  [['tini', '--', 'node', 'main.cjs']],
  [['dumb-init', 'node', 'main.cjs']],
  [['env', 'A=1', 'node', 'main.cjs']],
  [['cross-env', 'A=1', 'node', 'main.cjs']],
  [['dotenv', '--', 'node', 'main.cjs']],
  [['sh', '-c', `true && exec ${NODE}`]],
  [['sh', '-c', `true && ${NODE}`], { isAlpine: true }],
  [['bash', '-c', NODE]],
  [['npm', 'start'], { start: `exec ${NODE}` }],
  [['npm', 'start'], { start: NODE, isAlpine: true }],
  [['pnpm', 'start'], { start: NODE, manager: 'pnpm' }],
  [['yarn', 'start'], { start: NODE, manager: YARN_4 }],
  [['./run.sh'], { script: `exec ${NODE}` }],
  [['./run.sh'], { script: `${TRAP}\nwait $p` }],
];

const CUTS: Row[] = [
  [['sh', '-c', NODE]],
  [['tini', '-g', '--', 'sh', '-c', NODE]],
  [['dumb-init', 'sh', '-c', NODE]],
  [['npm', 'start'], { start: NODE }],
  [['npx', '--no', 'node', 'main.cjs']],
  [['yarn', 'start'], { start: `exec ${NODE}` }],
  [['node', '--run', 'start'], { start: `exec ${NODE}` }],
  [['./run.sh'], { script: NODE, isAlpine: true }],
  [['./run.sh', 'node', 'main.cjs'], { script: '"$@"' }],
  [['./run.sh'], { script: `${NODE} &\nwait` }],
  [['./run.sh'], { script: `exec ${NODE} | cat` }],
  [['./run.sh'], { script: `${NODE} || exit 1` }],
  [['./run.sh'], { script: TRAP }],
];

const modules = resolve(FIXTURES, '../node_modules');

/** A project with a Dockerfile, and the variables that stand in for its image. */
function imageOf([command, { start, script, isAlpine, manager } = {}]: Row) {
  const pnpm = JSON.parse(readFileSync(join(modules, 'pnpm/package.json'), 'utf8'));
  const packageManager = manager === 'pnpm' ? `pnpm@${pnpm.version}` : manager;
  const cwd = project({
    Dockerfile: [
      `FROM node:24${isAlpine ? '-alpine' : ''}`,
      ...(manager ? ['RUN corepack enable'] : []),
      'WORKDIR /app',
      'COPY . .',
      `CMD ${JSON.stringify(command)}`,
    ].join('\n'),
    'package.json': JSON.stringify({ name: 'app', packageManager, scripts: { start } }),
    'run.sh': `#!/bin/sh\n${script}\n`,
    'main.cjs': `process.argv.push('0', 'lingering'); import(${JSON.stringify(fixturePath('drilled'))});`,
  });
  const bin = tempFolder();
  const programs = {
    sh: isAlpine ? process.env.BUSYBOX : process.env.DASH,
    tini: process.env.TINI,
    'dumb-init': process.env.DUMB_INIT,
    yarn: join(modules, manager === YARN_4 ? '@yarnpkg/cli-dist' : 'yarn', 'bin/yarn.js'),
  };
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(bin, name));
  const folders = [bin, dirname(process.execPath), join(modules, '.bin'), process.env.PATH];
  const env = {
    ...Object.fromEntries(
      Object.keys(process.env).flatMap((name) => (/^npm_/i.test(name) ? [[name, undefined]] : [])),
    ),
    PATH: folders.join(delimiter),
    INVOCATION_ID: '',
    npm_config_update_notifier: 'false',
    YARN_ENABLE_TELEMETRY: '0',
    YARN_ENABLE_IMMUTABLE_INSTALLS: '0',
  };
  if (manager === YARN_4)
    execFileSync('yarn', ['install'], { cwd, env: { ...process.env, ...env } });
  return { cwd, env };
}

async function tryAsPid1(row: Row) {
  const { cwd, env } = imageOf(row);
  const app = await startApp(asPid1(row[0]), { cwd, env, ready: 'is up' });
  defer(() => app.kill());
  // The only child of unshare is PID 1.
  process.kill(
    parseInt(readFileSync(`/proc/${app.pid}/task/${app.pid}/children`, 'utf8')),
    'SIGTERM',
  );
  await app.waitForExit({ windowMs: WINDOW_MS }).catch(() => undefined);
  const { findings } = check([], { cwd });
  return {
    drains: app.output.includes('Shutdown complete'),
    bootWarns: app.output.includes('would not get to drain'),
    checkSays: findings.find(({ subject }) => subject === 'signal').level,
  };
}

const titled = (rows: Row[]) => rows.map((row) => [JSON.stringify(row), row] as const);

it.each(titled(WORKS))('%s lets the app drain, and nothing says otherwise', async (_title, row) => {
  expect(await tryAsPid1(row)).toEqual({ drains: true, bootWarns: false, checkSays: 'pass' });
});

it.each(titled(CUTS))('%s cuts the drain, as the boot and check say', async (_title, row) => {
  expect(await tryAsPid1(row)).toEqual({ drains: false, bootWarns: true, checkSays: 'failure' });
});
