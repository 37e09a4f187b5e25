// An app that ends up with two copies of this package, or of Nest.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { tempFolder } from './support/apps';

const APP = `
import 'reflect-metadata';
import { createRequire } from 'node:module';
import { NestFactory } from '@nestjs/core';
const load = { esm: (name) => import(name), cjs: createRequire(import.meta.url) };
const { ShutdownModule } = await load[process.argv[2]]('nestjs-drain');
const { ShutdownService, ResumableJobs } = await load[process.argv[3]]('nestjs-drain');
const user = { provide: 'user', inject: [ShutdownService, ResumableJobs], useFactory: (shutdown) => [shutdown] };
const root = { module: class Root {}, imports: [ShutdownModule.forRoot()], providers: [user] };
const app = await NestFactory.createApplicationContext(root, { abortOnError: false });
app.get('user')[0].shutdown('asked by the other copy');
`;

/** A project whose own packages are links to this repository's, with a real copy of ours. */
function project() {
  const folder = tempFolder();
  const modules = join(folder, 'node_modules');
  cpSync('dist', join(modules, 'nestjs-drain/dist'), { recursive: true });
  cpSync('package.json', join(modules, 'nestjs-drain/package.json'));
  for (const name of readdirSync('node_modules'))
    symlinkSync(resolve('node_modules', name), join(modules, name));
  writeFileSync(join(folder, 'main.mjs'), APP);
  const run = (...formats: string[]) => {
    const { status, stdout, stderr } = spawnSync(process.execPath, ['main.mjs', ...formats], {
      cwd: folder,
      encoding: 'utf8',
      timeout: 30_000,
    });
    return { status, output: stdout + stderr };
  };
  return { modules, run };
}

it.each([
  ['cjs', 'esm'],
  ['esm', 'cjs'],
])('a module imported as %s provides the services imported as %s', (...formats) => {
  expect(project().run(...formats)).toEqual({
    status: 0,
    output: expect.stringContaining('Shutting down (asked by the other copy)'),
  });
});

it('two copies of @nestjs/core fail the boot with that cause', () => {
  const { modules, run } = project();
  const nested = join(modules, 'nestjs-drain/node_modules/@nestjs');
  mkdirSync(nested, { recursive: true });
  cpSync('node_modules/@nestjs/core', join(nested, 'core'), { recursive: true });
  expect(run('esm', 'esm')).toEqual({
    status: 1,
    output: expect.stringContaining('two copies of @nestjs/core'),
  });
});
