// Tests the packed package in separate installs of each supported Nest, on each supported Node.
// Arguments choose among the parts: package, and the names in test/installs.json. The part `latest`
// runs only if it is named. It is the install "12" with the registry's newest release of each package.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildFixtures } from '../test/support/build-fixtures.js';
import { withPackage } from './installs.js';
import { asLatest, FOLDERS, packagesFor, runsInNpmTest } from './needs.js';
import { nodeOf } from './programs.js';
import { ROOT, run } from './run.js';
import { createProject, ours } from './user-project.js';

const INSTALLS = JSON.parse(readFileSync(join(ROOT, 'test/installs.json'), 'utf8'));
const NODES = ['20', '22', '24'];
const CORE_FOLDERS = FOLDERS.filter(runsInNpmTest);
const inTest = (names) => names.split(' ').map((name) => `test/${name}`);
const JOBS = ['libs/integrations/bullmq/'];
const LIBRARIES = CORE_FOLDERS.map(({ path }) => `${path}/`);
const OLDEST = [
  ...LIBRARIES,
  ...inTest('conformance/ hooks.spec http.spec sockets.spec streams.spec upgraded.spec'),
];
const NEWEST = [
  ...LIBRARIES,
  ...inTest('conformance/ hooks.spec handshakes.spec microservices.spec'),
];
/** These rest on Node's internals, so they run on the newest Node too. */
const ON_NEWEST_NODE = inTest(
  'exit.spec http.spec own-shutdown.spec ports.spec unawaited.spec upgraded.spec',
);
/** What the fixtures of those specs import. */
const FOR_NEWEST_NODE =
  '@nestjs/event-emitter @nestjs/terminus @opentelemetry/api @opentelemetry/exporter-trace-otlp-http @opentelemetry/sdk-trace-node';
/** The newest of a major also runs this on the other two Nodes. */
const ON_OTHER_NODES = inTest('smoke.spec');
const FOR_FIXTURES =
  'pg pino socket.io @socket.io/redis-adapter @nestjs/throttler @nest-lab/throttler-storage-redis jest @types/jest';

/** What an install runs on its own Node. `npm test` has run all specs on the newest Nest 12. */
function specsOf(nest) {
  if (nest === '12') return [...JOBS, ...ON_NEWEST_NODE];
  return nest.includes('.') ? OLDEST : NEWEST;
}

function checkPackage(folder, tarball) {
  console.error('\n== The unit specs on the newest Node');
  run(nodeOf(NODES.at(-1)), ['node_modules/jest/bin/jest.js', '--selectProjects', 'unit']);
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

function checkInstall(folder, tarball, nest, usesLatest = false) {
  const { type, node, dependencies, overrides: own, sentry } = INSTALLS[nest];
  const isOldest = nest.includes('.');
  const project = join(folder, `nest-${nest}`);
  const { overrides } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const tested = packagesFor(CORE_FOLDERS, nest, dependencies);
  const inProject = createProject(project, tarball, {
    type,
    overrides: {
      ...own,
      '@nest-lab/throttler-storage-redis': overrides['@nest-lab/throttler-storage-redis'],
    },
    dependencies: {
      ...ours(FOR_FIXTURES),
      ...(nest === '12' && !usesLatest && ours(FOR_NEWEST_NODE)),
      'ts-jest': '^29.4.0',
      ...(usesLatest ? asLatest(tested) : tested),
    },
  });
  console.error(`\n== A user's Jest suite, Nest ${nest}`);
  const NODE_OPTIONS = type === 'module' ? '--experimental-vm-modules' : '';
  inProject('timeout', ['120', 'node_modules/.bin/jest', '--runInBand'], { NODE_OPTIONS });

  buildFixtures(join(project, 'fixtures'), type, CORE_FOLDERS);
  const specs = usesLatest ? NEWEST : specsOf(nest);
  for (const major of isOldest || usesLatest ? [node] : NODES) {
    console.error(`\n== Nest ${nest} on Node ${major}`);
    const env = {
      ...process.env,
      DRAIN_FIXTURES: join(project, 'fixtures'),
      DRAIN_NEST: String(parseInt(nest)),
      DRAIN_SENTRY: sentry ? 'on' : '',
      // From Node 22 on, this spares each process the compiling of Nest.
      NODE_COMPILE_CACHE: join(folder, 'compile-cache'),
      DRAIN_NODE: nodeOf(major),
      DRAIN_IS_REPEAT: 'true',
    };
    run('jest', major === node ? specs : ON_OTHER_NODES, { env });
  }
}

const parts =
  process.argv.length > 2 ? process.argv.slice(2) : ['package', ...Object.keys(INSTALLS)];
await withPackage((folder, tarball) => {
  for (const part of parts) {
    if (part === 'package') checkPackage(folder, tarball);
    else if (part === 'latest') checkInstall(folder, tarball, '12', true);
    else checkInstall(folder, tarball, part);
  }
});
