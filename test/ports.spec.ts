// When a port is given up early, and when it is not.
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Transport } from '@nestjs/microservices';
import { freePort } from '../scripts/free-port.js';
import { fixture, tempFolder } from './support/apps';
import { call, open, rawSocket } from './support/http';
import { keyspace } from './support/stores';

const LONG_DELAY = { graceMs: 600_000, delayMs: 300_000 };
const WATCHED = { npm_lifecycle_script: 'nest start --debug --watch' };

it('an app whose wrapper has died still serves through its delay', async () => {
  const wrapper = [
    'sh',
    '-c',
    'sh -c \'"$@" & echo "@ pids $$ $!"; wait\' sh "$@"; sleep 60',
    'sh',
  ];
  const app = await fixture('situations', { adapter: 'express', options: LONG_DELAY }, { wrapper });
  const [, shell, pid] = await app.waitForOutput(/@ pids (\d+) (\d+)/);
  process.kill(Number(shell), 'SIGKILL');
  await app.waitForOutput('Killed');
  process.kill(Number(pid), 'SIGTERM');
  await app.waitForOutput('still serving for 300000 ms');
  expect(await call(app.url)).toMatchObject({ status: 200, body: pid });
});

it('a cluster worker serves through its delay', async () => {
  const port = await freePort();
  const config = { adapter: 'express', port, scenario: 'cluster', options: LONG_DELAY };
  const app = await fixture('situations', config, { ready: 'both listen' });
  const pid = async () => (await call(app.url, { headers: { connection: 'close' } })).body;
  const stopping = await pid();
  process.kill(Number(stopping), 'SIGTERM');
  await app.saw('stopping');
  expect([await pid(), await pid(), await pid(), await pid()]).toContain(stopping);
});

it('a closing app keeps its port when a new app asks for another', async () => {
  const app = await fixture('situations', {
    adapter: 'express',
    scenario: 'hotReload',
    hold: 'Jobs',
    options: { lateRequests: '503' },
  });
  ['reload', 'new app'].forEach(app.open);
  await Promise.all([app.saw('reloaded yes'), app.saw('at hold')]);
  expect(await call(app.url)).toMatchObject({ status: 503 });
});

describe('in watch mode', () => {
  it("a microservice's port is free at the signal", async () => {
    const port = await freePort();
    const transport = { transport: Transport.TCP, options: { host: '127.0.0.1', port } };
    const env = { ...keyspace().env, ...WATCHED };
    const app = await fixture(
      'microservice',
      { transport, hold: 'Intake', options: LONG_DELAY },
      { env },
    );
    app.signal();
    await app.saw('at hold');
    await expect(rawSocket(port)).rejects.toThrow('ECONNREFUSED');
  });

  it('the next process can take the pid file, and the old one leaves it there', async () => {
    const options = { pidFile: join(tempFolder(), 'app.pid') };
    const old = await fixture('situations', { options, hold: 'Jobs' }, { env: WATCHED });
    old.signal();
    await old.saw('at hold');
    const next = await fixture('situations', { options }, { env: WATCHED });
    old.open('hold');
    await old.waitForExit();
    expect(existsSync(options.pidFile) && readFileSync(options.pidFile, 'utf8')).toBe(
      `${next.pid}\n`,
    );
  });
});

it('serves the connections that wait to be accepted at the signal', async () => {
  const app = await fixture('twin', {
    adapter: 'express',
    traits: [],
    pieces: [],
    surroundings: [],
  });
  process.kill(app.pid, 'SIGSTOP');
  const waiting = Array.from({ length: 30 }, () => open(`${app.url}/hello`));
  await Promise.all(waiting.map(({ request }) => once(request.end(), 'finish')));
  app.signal();
  app.signal('SIGCONT');
  const statuses = await Promise.all(
    waiting.map(({ response }) => response.then(({ statusCode }) => statusCode, String)),
  );
  expect(new Set(statuses)).toEqual(new Set([200]));
});
