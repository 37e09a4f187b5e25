import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { FIXTURES, fixturePath, start, tempFolder } from './apps';
import { defer } from './cleanup';

/** Runs a fixture under a real pm2 of its own, in the foreground, so that it ends with the spec. */
export async function pm2(name: string, config: object, settings: Record<string, unknown>) {
  const [home, gates] = [tempFolder(), tempFolder()];
  const program = join(FIXTURES, '../node_modules/pm2/bin/pm2');
  // The last three keep pm2 from asking the network for news.
  const env = {
    PM2_HOME: home,
    PM2_DISCRETE_MODE: 'true',
    PM2_DISABLE_VERSION_CHECK: 'true',
    PM2_NO_INTERACTION: 'true',
  };
  const app = {
    name: 'app',
    script: fixturePath(name),
    kill_timeout: 30_000,
    // After this, pm2 stops the old worker even if the new one does not listen yet.
    listen_timeout: 30_000,
    env: { FIXTURE: JSON.stringify({ ...config, gates }) },
    ...settings,
  };
  const file = join(home, 'apps.json');
  writeFileSync(file, JSON.stringify({ apps: [app] }));
  const daemon = await start([process.execPath, program, 'start', file, '--no-daemon'], {
    env,
    ready: new RegExp(`(@ ready[^]*){${settings.instances ?? 1}}`),
  });
  // Once the spec is over, a command would start a new daemon that nothing ends.
  const over = new AbortController();
  defer(() => over.abort());
  const run = (...args: string[]) =>
    promisify(execFile)(process.execPath, [program, ...args], {
      env: { ...process.env, ...env },
      signal: over.signal,
    });
  return Object.assign(daemon, {
    run,
    open: (gate: string) => writeFileSync(join(gates, gate), ''),
    pids: async () => (await run('pid', 'app')).stdout.trim().split('\n'),
  });
}
