// @ts-check
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../../../scripts/run.js';

/**
 * Generates a real client in `prisma/` under the project. It runs on PostgreSQL through the `pg`
 * adapter and WebAssembly, so no native engine is downloaded.
 *
 * @param {string} project
 * @param {string} node The Node that the project runs on.
 */
export function prepare(project, node) {
  const cwd = join(project, 'prisma');
  const cli = join(project, 'node_modules/prisma');
  const isOld = JSON.parse(readFileSync(join(cli, 'package.json'), 'utf8')).version.startsWith(
    '5.',
  );
  mkdirSync(cwd, { recursive: true });
  writeFileSync(join(cwd, 'package.json'), '{}');
  const schema = [
    'generator client {',
    '  provider = "prisma-client-js"',
    '  output = "./client"',
    isOld ? '  previewFeatures = ["driverAdapters"]' : '',
    '}',
    'datasource db {',
    '  provider = "postgresql"',
    isOld ? '  url = env("DATABASE_URL")' : '',
    '}',
    'model rows {',
    '  value String @id',
    '}',
  ];
  writeFileSync(join(cwd, 'schema.prisma'), schema.join('\n'));
  // With a file named for each engine, the generator fetches none. None of them is ever run.
  const unused = join(cwd, 'unused.so.node');
  writeFileSync(unused, '', { mode: 0o755 });
  const env = {
    ...process.env,
    CHECKPOINT_DISABLE: '1',
    PRISMA_SCHEMA_ENGINE_BINARY: unused,
    PRISMA_QUERY_ENGINE_LIBRARY: unused,
  };
  run(node, [join(cli, 'build/index.js'), 'generate', '--schema', 'prisma/schema.prisma'], {
    cwd: project,
    env,
    stdio: ['ignore', 'ignore', 2],
  });
}
