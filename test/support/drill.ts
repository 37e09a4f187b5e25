import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { freePort } from '../../scripts/free-port.js';
import { fixturePath, tempFolder } from './apps';

export const MAIN = resolve('dist/cli/main.js');

export function exec(file: string, args: string[], env = {}) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((done) =>
    execFile(
      file,
      args,
      { env: { ...process.env, KUBERNETES_SERVICE_HOST: '', ...env } },
      (error, stdout, stderr) => done({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

/** Drills test/fixtures/drilled.ts. A worker gets no `--url`. */
export async function drill(
  options: string[],
  { mode = 'sound', env = {}, path = '', wrap = (command: string[]) => command } = {},
) {
  const port = await freePort();
  const command = wrap([process.execPath, fixturePath('drilled'), String(port), mode]);
  const target = mode.includes('worker') ? [] : ['--url', `127.0.0.1:${port}${path}`];
  const result = await exec(MAIN, ['drill', ...target, ...options, '--', ...command], env);
  const verdict = options.includes('--json') ? JSON.parse(result.stdout) : undefined;
  return { ...result, verdict, kinds: verdict?.failures.map(({ kind }) => kind) };
}

/** Drills any fixture as a worker, and resolves to the verdict. */
export async function drillFixture(name: string, config: object, more = {}) {
  const env = {
    ...more,
    FIXTURE: JSON.stringify({ ...config, gates: tempFolder() }),
    RESULTS_URL: process.env.REDIS_URL,
  };
  const args = ['drill', '--json', '--ready', '@ ready', '--', process.execPath, fixturePath(name)];
  return JSON.parse((await exec(MAIN, args, env)).stdout);
}
