// Builds the library as ESM and CommonJS and then, unless told "library", the sample.
// Each entry becomes one file, comments kept: to load some sixty would slow an app's boot by 5%.
import { chmodSync, cpSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { rollup } from 'rollup';
import { ROOT, run } from './run.js';

const ENTRIES = {
  'shutdown/src/index.js': ['esm', 'cjs'],
  'testing/src/index.js': ['esm', 'cjs'],
  'cli/src/main.js': ['esm'],
};
const bin = (name) => join(ROOT, 'node_modules/.bin', name);
const dist = (...path) => join(ROOT, 'dist', ...path);
const remove = (folder) => rmSync(dist(folder), { recursive: true, force: true });

['compiled', 'esm', 'cjs'].forEach(remove);
run(bin('tsc'), ['-p', 'libs/tsconfig.lib.json']);
// Both formats have the same declarations.
for (const library of ['kit', 'shutdown', 'testing'])
  cpSync(dist('esm', library), dist('cjs', library), { recursive: true });
writeFileSync(dist('cjs/package.json'), '{ "type": "commonjs" }\n');

for (const [entry, formats] of Object.entries(ENTRIES)) {
  const bundle = await rollup({
    input: dist('compiled', entry),
    external: (id) => !id.startsWith('.') && !isAbsolute(id),
    // The decorator helpers of tsc look for themselves on a module's `this`.
    context: 'this',
  });
  for (const format of formats)
    await bundle.write({ format, file: dist(format, entry), esModule: true });
}
// This entry has types alone, but an import of it may survive the user's compiler.
writeFileSync(dist('esm/kit/src/contract/integration.js'), 'export {};\n');
writeFileSync(dist('cjs/kit/src/contract/integration.js'), "'use strict';\n");
remove('compiled');
chmodSync(dist('esm/cli/src/main.js'), 0o755);

if (process.argv[2] !== 'library') {
  remove('apps');
  run(bin('nest'), ['build', 'api']);
}
