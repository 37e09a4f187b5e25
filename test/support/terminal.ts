import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fixturePath, NODE, tempFolder } from './apps';
import { defer } from './cleanup';

/** Runs a fixture in a terminal, and presses Ctrl+C as each cue appears. */
export async function pressCtrlC(name: string, config: object, cues: string[]) {
  const FIXTURE = JSON.stringify({ ...config, gates: tempFolder() });
  const env = { ...process.env, FIXTURE, NODE, APP: fixturePath(name) };
  const terminal = spawn('script', ['-qec', 'exec "$NODE" "$APP"', '/dev/null'], { env });
  defer(() => terminal.kill('SIGKILL'));
  const unseen = [...cues];
  let screen = '';
  terminal.stdout.on('data', (chunk) => {
    if ((screen += chunk).includes(unseen[0]) && unseen.shift()) terminal.stdin.write('\x03');
  });
  const [code] = await once(terminal, 'close');
  return { code, screen, unseen };
}
