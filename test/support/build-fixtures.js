import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformFileSync } from '@swc/core';

/** Compiles the fixtures into a folder whose surroundings decide which packages they load. */
export function buildFixtures(folder, type) {
  mkdirSync(folder, { recursive: true });
  for (const file of readdirSync('test/fixtures').filter((name) => name.endsWith('.ts'))) {
    const { code } = transformFileSync(join('test/fixtures', file), {
      jsc: {
        target: 'es2022',
        parser: { syntax: 'typescript', decorators: true },
        transform: { legacyDecorator: true, decoratorMetadata: true },
      },
      module: { type: type === 'module' ? 'es6' : 'commonjs' },
    });
    writeFileSync(join(folder, file.replace(/ts$/, 'js')), code);
  }
}

export default function globalSetup() {
  buildFixtures('build/fixtures', 'module');
}
