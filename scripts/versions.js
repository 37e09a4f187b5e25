// Tests the packed package in separate installs of each supported Nest, on each supported Node.
// Arguments choose among the parts: package, and the names in test/installs.json.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildFixtures } from '../test/support/build-fixtures.js';
import { withPackage } from './installs.js';
import { installFromConda, PROGRAMS_FOLDER } from './programs.js';
import { ROOT, run } from './run.js';
import { createProject, ours } from './user-project.js';

const INSTALLS = JSON.parse(readFileSync(join(ROOT, 'test/installs.json'), 'utf8'));
const NODES = ['20', '22', '24'];
const WITH_JOBS = 'bullmq.spec resumable.spec';
const OLDEST = `${WITH_JOBS} awaited-jobs.spec upgraded.spec conformance/ hooks.spec streams.spec http.spec sockets.spec`;
const NEWEST = `${WITH_JOBS} exit.spec awaited-jobs.spec conformance/ hooks.spec handshakes.spec microservices.spec schedule.spec typeorm.spec`;
/** What an install runs on its own Node. `npm test` has run all specs on the newest Nest 12. */
const specsOf = (nest) => (nest.includes('.') ? OLDEST : nest === '12' ? WITH_JOBS : NEWEST);
/** These show nothing that depends on a version, and `npm test` runs them. */
const LEFT_OUT =
  'disabled, the same check fails|costs only short caps|behind a slow server|the last log lines|the exit code';
/** The newest of a major also runs these on the other two Nodes. */
const SHORT_SPECS = `${WITH_JOBS} conformance/sources hooks.spec http.spec`;
const SHORT =
  'runs drains, hooks|finishes a running request|every kind of worker.*false|goes back to its place|express, as a source finishes';
const FOR_FIXTURES =
  'pg pino socket.io @socket.io/redis-adapter @nestjs/throttler @nest-lab/throttler-storage-redis ' +
  '@opentelemetry/api @opentelemetry/sdk-trace-node @opentelemetry/exporter-trace-otlp-http jest @types/jest';

function nodeOf(major) {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  const prefix = join(PROGRAMS_FOLDER, `node-${major}`);
  if (!existsSync(join(prefix, 'bin/node'))) installFromConda(prefix, `nodejs=${major}`);
  return join(prefix, 'bin/node');
}

function checkPackage(folder, tarball) {
  run('publint', ['--strict', tarball]);
  run('attw', ['--quiet', tarball]);
  const sources = { 11: tarball, 12: `git+${pathToFileURL(ROOT).href.replace(/\/$/, '')}` };
  for (const [nest, source] of Object.entries(sources)) {
    console.error(`\n== Nest alone, Nest ${nest}, from ${source === tarball ? 'npm pack' : 'git'}`);
    const { type, dependencies: all } = INSTALLS[nest];
    const names = ['@nestjs/core', '@nestjs/common', '@nestjs/platform-express'];
    const dependencies = Object.fromEntries(names.map((name) => [name, all[name]]));
    const project = join(folder, `bare-${nest}`);
    const inProject = createProject(
      project,
      source,
      { type, dependencies },
      { skipLibCheck: false },
    );
    if (existsSync(join(project, 'node_modules/bullmq')))
      throw new Error("An integration's library was installed");
    inProject(process.execPath, ['out/check.js']);
    execFileSync('node_modules/.bin/nestjs-drain', ['drill', '--help'], { cwd: project });
  }
}

function checkInstall(folder, tarball, nest) {
  const { type, node, dependencies, overrides: own, sentry } = INSTALLS[nest];
  const isOldest = nest.includes('.');
  const project = join(folder, `nest-${nest}`);
  const { overrides } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const inProject = createProject(project, tarball, {
    type,
    overrides: {
      ...own,
      '@nest-lab/throttler-storage-redis': overrides['@nest-lab/throttler-storage-redis'],
    },
    dependencies: { ...ours(FOR_FIXTURES), 'ts-jest': '^29.4.0', ...dependencies },
  });
  console.error(`\n== A user's Jest suite, Nest ${nest}`);
  const NODE_OPTIONS = type === 'module' ? '--experimental-vm-modules' : '';
  inProject('timeout', ['120', 'node_modules/.bin/jest', '--runInBand'], { NODE_OPTIONS });

  buildFixtures(join(project, 'fixtures'), type);
  for (const major of isOldest ? [node] : NODES) {
    console.error(`\n== Nest ${nest} on Node ${major}`);
    const env = {
      ...process.env,
      DRAIN_FIXTURES: join(project, 'fixtures'),
      DRAIN_NEST: String(parseInt(nest)),
      DRAIN_SENTRY: sentry ? 'on' : '',
      // From Node 22 on, this spares each process the compiling of Nest.
      NODE_COMPILE_CACHE: join(folder, 'compile-cache'),
      DRAIN_NODE: nodeOf(major),
    };
    const [specs, tests] =
      major === node ? [specsOf(nest), `^(?!.*(${LEFT_OUT}))`] : [SHORT_SPECS, SHORT];
    run('jest', [...specs.split(' ').map((name) => `test/${name}`), '-t', tests], { env });
  }
}

const parts =
  process.argv.length > 2 ? process.argv.slice(2) : ['package', ...Object.keys(INSTALLS)];
await withPackage((folder, tarball) => {
  for (const part of parts) {
    if (part === 'package') checkPackage(folder, tarball);
    else checkInstall(folder, tarball, part);
  }
});
