import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ALWAYS_ON, INTEGRATIONS } from '../libs/integrations';
import { FOLDERS, libraryRows } from '../scripts/needs.js';
import { fixture } from './support/apps';
import { exec } from './support/drill';

const folders = FOLDERS.filter(({ path }) => path.startsWith('libs/integrations'));
const namesOf = (list: readonly { name: string }[]) =>
  [...new Set(list.map(({ name }) => name))].sort();

it('each name in disable is a folder that has a title for the manual', () => {
  expect(namesOf(folders.filter(({ library }) => library))).toEqual(namesOf(INTEGRATIONS));
});

it('each folder is in the list, and has its needs and a spec', () => {
  const all = readdirSync('libs/integrations').filter((name) => name !== 'index.ts');
  expect(all).toEqual(namesOf(folders));
  expect(all).toHaveLength(namesOf([...INTEGRATIONS, ...ALWAYS_ON]).length);
  const hasSpec = (path: string) => readdirSync(path).some((name) => name.endsWith('.spec.ts'));
  expect(folders.filter(({ path }) => !hasSpec(path))).toEqual([]);
});

it("the manual's table of libraries is current; `npm run format` writes it", () => {
  const [table] = /^\| library .*\n(\|.*\n)+/m.exec(readFileSync('docs/integrations.md', 'utf8'));
  const rows = table.trim().split('\n').slice(2);
  expect(
    rows.map((row) =>
      row
        .split('|')
        .slice(1, -1)
        .map((cell) => cell.trim()),
    ),
  ).toEqual(libraryRows());
});

it('no declaration is shipped but those of the three entries', () => {
  const declarations = ['dist/esm', 'dist/cjs'].flatMap((folder) =>
    readdirSync(folder, { recursive: true })
      .filter((name) => name.endsWith('.d.ts'))
      .map((name) => join(folder, name)),
  );
  expect(declarations).toHaveLength(6);
});

it('a stack trace leads to the source', async () => {
  const script =
    "require('reflect-metadata'); require('nestjs-drain').DrainPriority('late')(class {})";
  const { stderr } = await exec(process.execPath, ['--enable-source-maps', '-e', script]);
  expect(stderr).toContain('drain-priority.decorator.ts');
});

it('a fixture refuses an option that is mistyped', () =>
  expect(fixture('process', { slwo: true })).rejects.toThrow('The fixture has no option slwo'));
