// Builds the library as ESM and CommonJS and then, unless told "library", the sample.
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from './run.js';

const bin = (name) => join(ROOT, 'node_modules/.bin', name);

for (const format of ['esm', 'cjs']) {
  rmSync(join(ROOT, 'dist', format), { recursive: true, force: true });
  run(bin('tsc'), ['-p', `libs/tsconfig.${format}.json`]);
}
writeFileSync(join(ROOT, 'dist/cjs/package.json'), '{ "type": "commonjs" }\n');
chmodSync(join(ROOT, 'dist/esm/drill/src/main.js'), 0o755);

if (process.argv[2] !== 'library') {
  rmSync(join(ROOT, 'dist/apps'), { recursive: true, force: true });
  run(bin('nest'), ['build', 'api']);
}
