// @ts-check
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from './run.js';

/**
 * Calls `use` with the packed package and a folder to install it in, outside the checkout. The
 * folder is removed afterwards, unless DRAIN_INSTALLS names one to keep, which makes reruns quick.
 *
 * @param {(folder: string, tarball: string) => unknown} use
 */
export async function withPackage(use) {
  const kept = process.env.DRAIN_INSTALLS?.trim();
  const folder = kept || mkdtempSync(join(tmpdir(), 'nestjs-drain-installs-'));
  mkdirSync(folder, { recursive: true });
  try {
    const args = ['pack', '--silent', '--pack-destination', folder];
    const packed = join(
      folder,
      String(execFileSync('npm', args, { cwd: ROOT }))
        .trim()
        .replace(/^[^]*\n/, ''),
    );
    // npm takes a file of the same name for the same package.
    const hash = createHash('sha256').update(readFileSync(packed)).digest('hex');
    const tarball = join(folder, `${hash.slice(0, 16)}.tgz`);
    renameSync(packed, tarball);
    await use(folder, tarball);
  } finally {
    if (!kept) rmSync(folder, { recursive: true, force: true });
  }
}
