import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from './run.js';

const { devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** Those packages, at the ranges that this repository uses. */
export const ours = (names) =>
  Object.fromEntries(names.split(' ').map((name) => [name, devDependencies[name]]));

/** The environment of a user's shell, without what `npm run` has added to this one. */
export const USER_ENV = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/i.test(name),
  ),
);

/**
 * Makes a user's project outside the checkout, installs `source` into it with no npm flags, and
 * compiles test/users with strict types.
 */
export function createProject(
  folder,
  source,
  { type, dependencies, overrides },
  { skipLibCheck = true } = {},
) {
  const write = (file, json) => writeFileSync(join(folder, file), JSON.stringify(json));
  const inProject = (command, args, more) =>
    run(command, args, { cwd: folder, env: { ...USER_ENV, ...more } });
  mkdirSync(folder, { recursive: true });
  cpSync(join(ROOT, 'test/users'), folder, { recursive: true });
  write('package.json', {
    type,
    overrides,
    dependencies: { ...ours('reflect-metadata rxjs typescript @types/node'), ...dependencies },
    jest: {
      testRegex: 'suite.test.ts',
      moduleNameMapper: { '^(\\./.*)\\.js$': '$1' },
      transform: { '\\.ts$': ['ts-jest', { useESM: type === 'module' }] },
      extensionsToTreatAsEsm: type === 'module' ? ['.ts'] : [],
    },
  });
  const decorators = { experimentalDecorators: true, emitDecoratorMetadata: true };
  write('tsconfig.json', {
    compilerOptions: {
      module: 'nodenext',
      target: 'es2022',
      types: ['node'],
      strict: true,
      isolatedModules: true,
      rootDir: '.',
      outDir: 'out',
      skipLibCheck,
      ...decorators,
    },
    files: ['main.ts', 'check.ts'],
  });
  run('npm', ['install', source], {
    cwd: folder,
    env: { ...USER_ENV, npm_config_loglevel: 'error' },
  });
  inProject('node_modules/.bin/tsc', []);
  return inProject;
}
