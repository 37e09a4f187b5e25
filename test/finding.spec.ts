import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  expectClean,
  expectOrder,
  fixture,
  fixturePath,
  tempFolder,
  UNBUNDLED,
  planIn,
} from './support/apps';
import { keyspace } from './support/stores';

it.each([false, true])(
  'finds every library in an esbuild bundle (minified: %s)',
  async (minify) => {
    const folder = tempFolder();
    writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
    const options = { entryPoints: [fixturePath('bundled', UNBUNDLED)], outdir: folder, minify };
    const script = `import { bundle } from './test/support/bundle.js'; await bundle(${JSON.stringify(options)});`;
    execFileSync(process.execPath, ['--input-type=module', '-e', script]);
    const { env, queue } = keyspace();
    const job = await queue('work').add('job', {});
    const app = await fixture('bundled', {}, { env, folder });
    await app.saw('at job');
    app.signal();
    await app.saw('after Http');
    app.open('job');
    const exit = await app.waitForExit();

    expectClean(exit);
    expectOrder(exit, ['past job', 'destroy']);
    expect(await job.getState()).toBe('completed');
    expect(planIn(exit.output)).toMatch(
      /Shutdown plan:.*BullMQ worker work.*schedule ticks.*BullMQ queue work.*TypeORM data source/,
    );
    expect(exit.output.includes('keepNames')).toBe(minify);
  },
);
