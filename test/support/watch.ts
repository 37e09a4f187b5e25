import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { FIXTURES, fixturePath, start, tempFolder } from './apps';
import { defer } from './cleanup';

/** Runs a fixture under the real `nest start --watch`. `save()` changes the source that loads it. */
export async function nestWatch(name: string, config: object) {
  const cwd = mkdtempSync(join(FIXTURES, 'watch-'));
  defer(() => rmSync(cwd, { recursive: true, force: true }));
  const write = (file: string, text: string) => writeFileSync(join(cwd, file), text);
  const save = (version: string) =>
    write(
      'src/main.ts',
      `// @ts-nocheck\nconsole.log('@ code ${version}'); void import(${JSON.stringify(fixturePath(name))} + '');`,
    );
  const compilerOptions = {
    outDir: 'dist',
    rootDir: 'src',
    module: 'nodenext',
    lib: ['es5'],
    types: [],
  };
  mkdirSync(join(cwd, 'src'));
  write('package.json', '{}');
  write('nest-cli.json', '{}');
  write('tsconfig.json', JSON.stringify({ compilerOptions, include: ['src'] }));
  save('old');
  const cli = await start(
    [process.execPath, resolve('node_modules/.bin/nest'), 'start', '--watch'],
    {
      cwd,
      ready: '@ ready',
      env: { FIXTURE: JSON.stringify({ ...config, gates: tempFolder() }) },
    },
  );
  return Object.assign(cli, { save });
}
