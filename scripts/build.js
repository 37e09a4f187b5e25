// @ts-check
// Builds the library as ESM and CommonJS and then, unless told "library", the sample.
// Each entry becomes one file, comments kept: to load some 150 would slow an app's boot.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import { build } from 'esbuild';
import { rollup } from 'rollup';
import { dts } from 'rollup-plugin-dts';
import { ROOT, run } from './run.js';

/** What package.json exports, each with its source in libs/. */
const ENTRIES = {
  index: 'shutdown/src/index',
  testing: 'testing/src/index',
  integration: 'kit/src/contract/integration',
};
const FORMATS = /** @type {const} */ (['esm', 'cjs']);

/** @type {(name: string) => string} */
const bin = (name) => join(ROOT, 'node_modules/.bin', name);
/** @type {(...path: string[]) => string} */
const dist = (...path) => join(ROOT, 'dist', ...path);
/** @type {(folder: string) => void} */
const remove = (folder) => rmSync(dist(folder), { recursive: true, force: true });
/** @type {(id: string) => boolean} */
const external = (id) => !id.startsWith('.') && !isAbsolute(id);

/** @type {import('rollup').Plugin} */
const withMapsOfTsc = {
  name: 'with the maps of tsc',
  load: (path) => ({ code: readFileSync(path, 'utf8'), map: readFileSync(`${path}.map`, 'utf8') }),
};

/** @param {string} source */
const bundleCode = (source) =>
  rollup({
    input: dist('compiled', `${source}.js`),
    external,
    plugins: [withMapsOfTsc],
    // The decorator helpers of tsc look for themselves on a module's `this`.
    context: 'this',
    // One entry has types alone, but an import of it may survive the user's compiler.
    onwarn: (warning, warn) => (warning.code === 'EMPTY_BUNDLE' ? undefined : warn(warning)),
  });

/** The command has its parsers inside it, so that an app installs none of them. Their licences go beside it. */
async function bundleCommand() {
  const { metafile } = await build({
    entryPoints: [dist('compiled/cli/src/main.js')],
    outfile: dist('cli/main.js'),
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    sourcemap: true,
    sourcesContent: false,
    metafile: true,
    // The parsers that are CommonJS load Node's own modules with this.
    banner: {
      js: "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);",
    },
  });
  const folders = new Set(
    Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/[^/]+/.exec(path)?.[0] ?? []),
  );
  const licences = [...folders].map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[sc]e/i.test(name));
    if (!file) throw new Error(`${folder} has no licence to ship.`);
    return `${basename(folder)}\n\n${readFileSync(join(folder, file), 'utf8')}`;
  });
  writeFileSync(dist('cli/THIRD-PARTY-LICENSES.txt'), licences.join('\n\n'));
}

['compiled', 'cli', ...FORMATS].forEach(remove);
run(bin('tsc'), ['-p', 'libs/tsconfig.lib.json']);

for (const [name, source] of Object.entries(ENTRIES)) {
  const code = await bundleCode(source);
  const types = await rollup({
    input: dist('compiled', `${source}.d.ts`),
    external,
    plugins: [dts()],
  });
  for (const format of FORMATS) {
    await code.write({ format, file: dist(format, `${name}.js`), esModule: true, sourcemap: true });
    await types.write({ file: dist(format, `${name}.d.ts`) });
  }
}
writeFileSync(dist('cjs/package.json'), '{ "type": "commonjs" }\n');

await bundleCommand();
chmodSync(dist('cli/main.js'), 0o755);
remove('compiled');

if (process.argv[2] !== 'library') {
  remove('apps');
  run(bin('nest'), ['build', 'api']);
}
