// @ts-check
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './run.js';
import { USER_ENV } from './user-project.js';

const MODEL = `model rows {\n  value String @id\n}\n`;
const URL_LINE = '  url = env("DATABASE_URL")\n';

/** Each runs on PostgreSQL through the `pg` adapter and WebAssembly, so no native engine is downloaded. */
const MAJORS = {
  5: {
    range: '~5.22',
    generator: '  previewFeatures = ["driverAdapters"]\n',
    datasource: URL_LINE,
  },
  6: { range: '~6.19', generator: '  engineType = "client"\n', datasource: URL_LINE },
  7: { range: '~7.10', generator: '', datasource: '' },
};

/**
 * Generates a real client of each major, in `prisma-<major>` under the project.
 *
 * @param {string} project
 */
export function generatePrismaClients(project) {
  for (const [major, { range, generator, datasource }] of Object.entries(MAJORS)) {
    const cwd = join(project, `prisma-${major}`);
    mkdirSync(cwd, { recursive: true });
    const dependencies = {
      prisma: range,
      '@prisma/client': range,
      '@prisma/adapter-pg': range,
      pg: '^8',
    };
    writeFileSync(join(cwd, 'package.json'), JSON.stringify({ dependencies }));
    writeFileSync(
      join(cwd, 'schema.prisma'),
      `generator client {\n  provider = "prisma-client-js"\n  output = "./client"\n${generator}}\n` +
        `datasource db {\n  provider = "postgresql"\n${datasource}}\n${MODEL}`,
    );
    // With a file named for each engine, the generator fetches none. None of them is ever run.
    const unused = join(cwd, 'unused.so.node');
    writeFileSync(unused, '', { mode: 0o755 });
    const env = {
      ...USER_ENV,
      CHECKPOINT_DISABLE: '1',
      PRISMA_SCHEMA_ENGINE_BINARY: unused,
      PRISMA_QUERY_ENGINE_LIBRARY: unused,
    };
    run('npm', ['install', '--ignore-scripts', '--loglevel=error'], { cwd, env });
    run('node_modules/.bin/prisma', ['generate', '--schema', 'schema.prisma'], {
      cwd,
      env,
      stdio: ['ignore', 'ignore', 2],
    });
  }
}
