// @ts-check
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildFixtures } from '../test/support/build-fixtures.js';
import { asLatest, packagesFor } from './needs.js';
import { nodeOf } from './programs.js';
import { ROOT, run } from './run.js';
import { USER_ENV } from './user-project.js';

/** What the libraries are installed beside. Each library has its oldest supported release in `oldest`. */
export const INSTALLS = {
  newest: { nest: '^12', ioredis: '~6.2', node: '24', type: 'module' },
  oldest: { nest: '~11.2', ioredis: '~5.11', node: '20', type: 'commonjs' },
  'nest-10': { nest: '^10', ioredis: '~5.11', node: '20', type: 'commonjs' },
};

/**
 * Installs the packed package beside what these folders name, and compiles the fixtures there.
 *
 * @param {object} given
 * @param {string} given.parent Where the project is made.
 * @param {string} given.tarball
 * @param {keyof typeof INSTALLS} given.install
 * @param {import('./needs.js').Needs[]} given.folders
 * @param {boolean} [given.usesLatest] Takes the registry's newest release in place of each range.
 */
export async function installProject({ parent, tarball, install, folders, usesLatest = false }) {
  const { nest, ioredis, type, node: major } = INSTALLS[install];
  const [project, node] = [join(parent, install), nodeOf(major)];
  const ranges = packagesFor(folders, install, {
    '@nestjs/common': nest,
    '@nestjs/core': nest,
    '@nestjs/platform-express': nest,
    'reflect-metadata': '~0.2',
    rxjs: '~7.8',
    ioredis,
  });
  const dependencies = usesLatest ? asLatest(ranges) : ranges;
  mkdirSync(project, { recursive: true });
  writeFileSync(join(project, 'package.json'), JSON.stringify({ type, dependencies }));
  // npm holds back a release whose `engines` do not accept the Node that it runs on.
  const env = { ...USER_ENV, PATH: [dirname(node), process.env.PATH].join(delimiter) };
  // Several libraries run on a newer Nest than they name, and npm may search for good to satisfy them all.
  const flags = ['--legacy-peer-deps', '--ignore-scripts', '--no-audit', '--loglevel=error'];
  run('npm', ['install', ...flags, tarball], { cwd: project, env });

  for (const { path } of folders) {
    const script = join(ROOT, path, 'prepare.js');
    if (existsSync(script)) (await import(pathToFileURL(script).href)).prepare(project, node);
  }
  const fixtures = join(project, 'fixtures');
  rmSync(fixtures, { recursive: true, force: true });
  buildFixtures(fixtures, type, folders);
  return { project, fixtures, node, nest: /\d+/.exec(nest)?.[0] };
}
