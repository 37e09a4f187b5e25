import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { startApp } from 'nestjs-drain/testing';
import { freePort } from '../scripts/free-port.js';
import { start } from './support/apps';
import { sink } from './support/http';

const node = (script: string) => [process.execPath, '-e', script];
const STAY = 'setInterval(() => {}, 1000);';
/** Starts one child in its process group and one outside it, and prints all three pids. */
const FAMILY = `${STAY}
  const pids = [false, true].map((detached) => require('child_process').spawn('sleep', ['600'], { detached, stdio: 'ignore' }).pid);
  console.log('pids', process.pid, ...pids, 'end');`;

const pidsIn = (text: string) => /pids ([\d ]+) end/.exec(text)[1].split(' ').map(Number);

function isAlive(pid: number) {
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** A killed process needs a moment to go, and only its parent gets an event for that. */
async function untilGone(pids: number[]) {
  while (pids.some(isAlive)) await new Promise(setImmediate);
}

describe('startApp', () => {
  it('waits for a URL to answer 2xx, and gives the code and the output', async () => {
    const port = await freePort();
    const script = `let probes = 0;
      require('http').createServer((_, res) => res.writeHead(++probes < 3 ? 503 : 200).end()).listen(${port}, '127.0.0.1');
      process.on('SIGINT', () => { console.error('\\x1b[31mprobes', probes); process.exit(3); });`;
    const app = await start(node(script), { ready: `http://127.0.0.1:${port}/` });
    expect(await app.stop({ signal: 'SIGINT' })).toMatchObject({
      code: 3,
      signal: null,
      output: 'probes 3\n',
      report: undefined,
    });
  });

  it.each([
    [
      node('console.error("no database"); process.exit(4)'),
      /ended before it was ready. It ended with code 4. Its last output:\nno database/,
    ],
    [['no-such-program'], /Could not start "no-such-program"/],
    ['PORT=1 node main.js', /needs a shell/],
  ])('says why %j did not start', (command, message) =>
    expect(startApp(command, { ready: 'up' })).rejects.toThrow(message),
  );

  it('ends an app that never becomes ready', () =>
    expect(startApp('sleep 600', { ready: /up/, readyTimeoutMs: 50 })).rejects.toThrow(
      'within 50 ms: it never printed /up/. It printed nothing.',
    ));

  it('refuses a ready URL at which something else answers', async () =>
    expect(startApp(node(STAY), { ready: (await sink()).url })).rejects.toThrow('already answers'));

  it('shows the last output of an app that will not stop, and ends its whole family', async () => {
    const app = await start(node(`process.on('SIGTERM', () => {}); ${FAMILY}`), { ready: 'end' });
    await expect(app.stop({ windowMs: 50 })).rejects.toThrow(
      /did not exit within 50 ms. Its last output:\npids/,
    );
    await untilGone(pidsIn(app.output));
  });

  it('names the descendants that outlived the app, and ends them', async () => {
    const exit = await (await start(node(FAMILY), { ready: 'end' })).stop();
    expect(exit.survivors.sort()).toEqual(pidsIn(exit.output).slice(1).sort());
    await untilGone(exit.survivors);
  });

  it.each([
    ['is killed', "process.kill(process.pid, 'SIGKILL')"],
    ['forgets to stop it', ''],
  ])('leaves nothing behind when the test runner %s', async (_what, ending) => {
    const runner = `require(${JSON.stringify(resolve('dist/cjs/testing.js'))})
      .startApp(${JSON.stringify(node(FAMILY))}, { ready: 'end' }).then((app) => { console.log(app.output); ${ending} })`;
    const { stdout } = spawnSync(process.execPath, ['-e', runner], { encoding: 'utf8' });
    expect(pidsIn(stdout)).toHaveLength(3);
    await untilGone(pidsIn(stdout));
  });
});
