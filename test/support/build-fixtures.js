import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { transformSync } from '@swc/core';
import { FOLDERS, runsInNpmTest } from '../../scripts/needs.js';
import { bundle } from './bundle.js';

const listed = (folder, options) => readdirSync(folder, options).map((name) => join(folder, name));

/** Where a fixture goes: those of test/fixtures keep their place, and each `NAME.fixture.ts` joins them as `NAME.js`. */
function outputOf(source) {
  const name = source.startsWith('test/fixtures/')
    ? relative('test/fixtures', source)
    : basename(source);
  return name.replace(/(\.fixture)?\.[jt]s$/, '.js');
}

/**
 * Compiles the shared fixtures, and those of these folders, into a folder whose surroundings decide
 * which packages they load.
 */
export function buildFixtures(target, type, folders) {
  const sources = [
    ...listed('test/fixtures', { recursive: true }).filter((path) => path.endsWith('.ts')),
    ...folders.flatMap(({ path }) => listed(path)).filter((path) => path.endsWith('.fixture.ts')),
  ];
  const written = new Set();
  for (const source of sources) {
    const output = outputOf(source);
    if (written.has(output))
      throw new Error(`Another fixture has the name of ${source}. Rename one.`);
    written.add(output);
    const text = readFileSync(source, 'utf8').replace(/(?<=from ')\.[^']*/g, (imported) => {
      // The production app imports the sample's build, and always runs two levels below the root.
      if (imported.includes('/dist/')) return imported;
      const path = relative(dirname(output), outputOf(join(dirname(source), imported)));
      return path.startsWith('.') ? path : `./${path}`;
    });
    const { code } = transformSync(text, {
      filename: source,
      jsc: {
        target: 'es2022',
        parser: { syntax: 'typescript', decorators: true },
        transform: { legacyDecorator: true, decoratorMetadata: true },
      },
      module: { type: type === 'module' ? 'es6' : 'commonjs' },
    });
    mkdirSync(dirname(join(target, output)), { recursive: true });
    writeFileSync(join(target, output), code);
  }
}

/** BullMQ looks for the script of its sandboxes beside its own file. */
const keepsItsPath = {
  name: 'keeps its path',
  setup: (build) =>
    build.onLoad({ filter: /bullmq\/dist\/cjs\/classes\/worker\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace('module.filename', JSON.stringify(path)),
    })),
};

const BUNDLING = { keepNames: true, plugins: [keepsItsPath] };

/** Bundles the programs of a folder as one file, and puts a file in `outdir` that starts each. */
async function bundleAll(folder, outdir) {
  const names = readdirSync(folder).filter((name) => name.endsWith('.js'));
  const loaders = names.map((name) => `'${name}': () => import('./${name}')`);
  await bundle({
    ...BUNDLING,
    stdin: { contents: `module.exports = { ${loaders.join()} };`, resolveDir: folder },
    outfile: join(outdir, 'all.cjs'),
    // Node 20 can keep the compiled code of a script, but not of a module or of what calls `import()`.
    format: 'cjs',
    supported: { 'dynamic-import': false },
    banner: { js: "const bundleUrl = require('node:url').pathToFileURL(__filename).href;" },
    define: { 'import.meta.url': 'bundleUrl' },
    minifyWhitespace: true,
    lineLimit: 160,
    legalComments: 'none',
    // These load files of their own, or watch what is loaded.
    external: ['pino', '@sentry/*', '@opentelemetry/*'],
  });
  const starter =
    "import { runBundled } from '../../test/support/run-bundled.js';\n" +
    'export default (await runBundled(import.meta.filename)).default;\n';
  for (const name of names) writeFileSync(join(outdir, name), starter);
}

/**
 * Loading packages file by file takes most of a spec's time, so `npm test` starts its fixtures and
 * the sample from bundles. `npm run test:versions` runs the fixtures unbundled.
 */
export default async function globalSetup() {
  // Node reads these at every start, and the specs, which start hundreds, stay on loopback.
  delete process.env.NODE_EXTRA_CA_CERTS;
  if (process.env.DRAIN_FIXTURES) return;
  for (const folder of ['build/fixtures', 'build/bundled', 'build/sample'])
    rmSync(folder, { recursive: true, force: true });
  buildFixtures('build/fixtures', 'module', FOLDERS.filter(runsInNpmTest));
  await Promise.all([
    bundle({
      ...BUNDLING,
      splitting: true,
      entryPoints: ['dist/apps/api/main*.js'],
      outdir: 'build/sample',
    }),
    bundleAll('build/fixtures', 'build/bundled'),
  ]);
}
