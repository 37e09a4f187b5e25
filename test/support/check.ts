import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tempFolder } from './apps';
import { MAIN } from './drill';

/** A new folder with these files, which can all be run. */
export function project(files: Record<string, string>) {
  const folder = tempFolder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { mode: 0o755 });
  }
  return folder;
}

export const runCheck = (args: string[], options: { cwd?: string; input?: string } = {}) =>
  spawnSync(process.execPath, [MAIN, 'check', ...args], { ...options, encoding: 'utf8' });

/** What `check --json` prints, with its exit code and its failures. */
export function check(args: string[], options?: Parameters<typeof runCheck>[1]) {
  const { status, stdout } = runCheck([...args, '--json'], options);
  const result = JSON.parse(stdout);
  const failures = result.findings.filter(({ level }) => level === 'failure');
  return { ...result, code: status, failures };
}
