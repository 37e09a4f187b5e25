import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import Module, { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { Script } from 'node:vm';

/**
 * Runs the program of this name from the `all.cjs` beside it, and resolves to its exports. The first
 * run leaves its compiled code for the others, which saves each of them a third of its start.
 */
export function runBundled(program) {
  const file = join(dirname(program), 'all.cjs');
  const { adapter } = JSON.parse(process.env.FIXTURE ?? '{}');
  const cache = `${program}.${adapter}.cache`;
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const script = new Script(Module.wrap(readFileSync(file, 'utf8')), {
    filename: file,
    cachedData,
  });
  if (!cachedData)
    process.once('exit', () => {
      const draft = `${cache}.${randomUUID()}`;
      writeFileSync(draft, script.createCachedData());
      renameSync(draft, cache);
    });
  const module = {};
  script.runInThisContext()({}, createRequire(file), module, file, dirname(file));
  return module.exports[basename(program)]();
}
