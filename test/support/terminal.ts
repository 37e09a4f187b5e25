import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fixturePath, NODE, tempFolder } from './apps';
import { defer } from './cleanup';

/** `command` starts the fixture, and writes its pid and any other number to descriptor 3. */
async function inTerminal(command: string, name: string, config: object) {
  const FIXTURE = JSON.stringify({ ...config, gates: tempFolder() });
  const env = { ...process.env, FIXTURE, NODE, APP: fixturePath(name) };
  const stdio = Array(4).fill('pipe');
  const terminal = spawn('script', ['-qec', command, '/dev/null'], { env, stdio });
  const lines = createInterface(terminal.stdio[3]);
  const unread = lines[Symbol.asyncIterator]();
  const nextNumber = async () => Number((await unread.next()).value);
  const pid = await nextNumber();
  let hasEnded = false;
  lines.on('close', () => (hasEnded = true));
  defer(() => {
    if (!hasEnded) process.kill(pid, 'SIGKILL');
    terminal.kill('SIGKILL');
  });
  return { terminal, pid, nextNumber };
}

/** Runs a fixture in a terminal, and presses Ctrl+C as each cue appears. */
export async function pressCtrlC(name: string, config: object, cues: string[]) {
  const { terminal } = await inTerminal('echo $$ >&3; exec "$NODE" "$APP"', name, config);
  const unseen = [...cues];
  let screen = '';
  terminal.stdout.on('data', (chunk) => {
    if ((screen += chunk).includes(unseen[0]) && unseen.shift()) terminal.stdin.write('\x03');
  });
  const [code] = await once(terminal, 'close');
  return { code, screen, unseen };
}

/** Closes the terminal of a fixture that is ready, and sends the signal. Resolves to a shell's `$?`. */
export async function closeTerminal(name: string, config: object, signal = 'SIGHUP') {
  // The shell outlives the terminal, to report the code.
  const command = `trap '' HUP; "$NODE" "$APP" & echo $! >&3; wait $!; echo $? >&3`;
  const { terminal, pid, nextNumber } = await inTerminal(command, name, config);
  for await (const line of createInterface(terminal.stdout)) if (line.includes('@ ready')) break;
  terminal.kill('SIGKILL');
  await once(terminal, 'exit');
  process.kill(pid, signal);
  const code = await nextNumber();
  // The descriptor closes with the shell.
  await nextNumber();
  return code;
}
