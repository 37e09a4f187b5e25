import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { freePort } from '../scripts/free-port.js';
import { MAIN } from './support/drill';

const PAGES = ['README.md', ...readdirSync('docs').map((name) => join('docs', name))];
const AS_AN_APP = {
  module: ts.ModuleKind.ESNext,
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
};
const FOLDER = 'build/snippets';
/** What the snippets take from the reader's own project. */
const STAND_INS = {
  'broker.ts': `export declare function handle(message: object, signal: AbortSignal): Promise<void>;
    export declare class Broker {
      receive(signal: AbortSignal): Promise<object[]>; acknowledge(message: object): Promise<void>; close(): Promise<void>;
    }`,
};

/** What a new Nest project has, with the one line that the README asks for. */
const STARTER_MAIN = `import { Controller, Get } from '@nestjs/common';
  import { NestFactory } from '@nestjs/core';
  import { AppModule } from './app.module.js';
  @Controller() class Hello { @Get() hello() { return 'Hello'; } }
  const app = await NestFactory.create({ module: AppModule, controllers: [Hello] });
  app.enableShutdownHooks();
  await app.listen(process.env.PORT, '127.0.0.1');`;

it('the manual has under 10 000 words', () => {
  const words = PAGES.flatMap((page) => readFileSync(page, 'utf8').match(/\S+/g));
  expect(words.length).toBeLessThan(10_000);
});

it('every TypeScript snippet compiles against the built package', () => {
  rmSync(FOLDER, { recursive: true, force: true });
  const files = { ...STAND_INS };
  // test/ecosystem/pg-boss.spec.ts compiles that page, where pg-boss is installed.
  for (const page of PAGES.filter((name) => !name.includes('writing-an-integration'))) {
    for (const { 1: code, index } of readFileSync(page, 'utf8').matchAll(/^```ts\n([^]*?)^```/gm)) {
      const name = /^\/\/ (\S+\.ts)\n/.exec(code)?.[1] ?? `${page.replace(/\W/g, '-')}-${index}.ts`;
      files[name] = code;
    }
  }
  for (const [name, code] of Object.entries(files)) {
    mkdirSync(dirname(join(FOLDER, name)), { recursive: true });
    writeFileSync(join(FOLDER, name), code);
  }
  const compilerOptions = { noEmit: true, paths: {}, types: ['node', 'jest'] };
  const config = {
    extends: '../../tsconfig.json',
    compilerOptions,
    include: [],
    files: Object.keys(files),
  };
  writeFileSync(join(FOLDER, 'tsconfig.json'), JSON.stringify(config));

  expect(config.files.length).toBeGreaterThan(12);
  expect(spawnSync('node_modules/.bin/tsc', ['-p', FOLDER], { encoding: 'utf8' })).toMatchObject({
    stdout: '',
    status: 0,
  });
});

it("the README's quick start, copied as written, passes the README's drill", async () => {
  const [readme, folder, port] = [
    readFileSync('README.md', 'utf8'),
    'build/quick-start',
    await freePort(),
  ];
  mkdirSync(join(folder, 'dist'), { recursive: true });
  const [, appModule] = /^```ts\n\/\/ app.module.ts\n([^]*?)^```/m.exec(readme);
  writeFileSync(join(folder, 'dist/app.module.js'), ts.transpile(appModule, AS_AN_APP));
  writeFileSync(join(folder, 'dist/main.js'), ts.transpile(STARTER_MAIN, AS_AN_APP));
  const [, command] = /^npx nestjs-drain (.*)$/m.exec(readme);
  const { status, stdout } = spawnSync(MAIN, command.replace('3000', String(port)).split(' '), {
    cwd: folder,
    env: { ...process.env, PORT: String(port) },
    encoding: 'utf8',
  });
  expect([status, stdout]).toEqual([0, expect.stringContaining('PASS')]);
});

it('the consumer recipe ends its app with a failing code when the consumer dies', () => {
  const [, recipe] = /```ts\n([^`]*class Consumer[^`]*)```/.exec(
    readFileSync('docs/workers.md', 'utf8'),
  );
  const folder = 'build/recipe';
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'consumer.js'), ts.transpile(recipe, AS_AN_APP));
  writeFileSync(
    join(folder, 'broker.js'),
    `export const handle = () => {};
    export class Broker { async receive() { throw new Error('no broker'); } close() {} }`,
  );
  const main = `import 'reflect-metadata';
    import { NestFactory } from '@nestjs/core';
    import { ShutdownModule } from 'nestjs-drain';
    import { Broker } from './broker.js';
    import { Consumer } from './consumer.js';
    const root = { module: class {}, imports: [ShutdownModule.forRoot()], providers: [Broker, Consumer] };
    await NestFactory.createApplicationContext(root);`;
  writeFileSync(join(folder, 'main.js'), main);
  expect(
    spawnSync(process.execPath, [join(folder, 'main.js')], { encoding: 'utf8' }),
  ).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('Shutting down (the consumer died)'),
  });
});

it.each([...PAGES, 'CONTRIBUTING.md', 'bench/README.md'])(
  'every link in %s leads somewhere',
  (page) => {
    const broken = [...readFileSync(page, 'utf8').matchAll(/\]\(([^)#]*)(?:#([^)]*))?\)/g)].filter(
      ([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        if (!existsSync(target) || !anchor) return !existsSync(target);
        const headings = readFileSync(target, 'utf8')
          .toLowerCase()
          .match(/(?<=^#+ ).*/gm);
        return !headings.some(
          (heading) => heading.replace(/[^\w -]/g, '').replaceAll(' ', '-') === anchor,
        );
      },
    );
    expect(broken.map(([link]) => link)).toEqual([]);
  },
);

it.each([...PAGES, 'CHANGELOG.md'])('every link in %s leads to a file that is shipped', (page) => {
  const shipped = [
    ...JSON.parse(readFileSync('package.json', 'utf8')).files,
    'README.md',
    'LICENSE',
  ];
  const targets = [...readFileSync(page, 'utf8').matchAll(/\]\(([^)#]+)/g)].map(([, path]) =>
    join(dirname(page), path),
  );
  expect(targets.filter((target) => !shipped.some((entry) => target.startsWith(entry)))).toEqual(
    [],
  );
});
