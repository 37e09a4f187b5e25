import { freePort } from '../../scripts/free-port.js';
import { call } from '../support/http';
import { pm2 } from '../support/pm2';

it.each(['fork', 'cluster'])("pm2's shutdown message starts a drain, in %s mode", async (mode) => {
  const port = await freePort();
  const manager = await pm2(
    'situations',
    { adapter: 'express', port },
    { exec_mode: mode, shutdown_with_message: true },
  );
  const slow = call(`http://127.0.0.1:${port}/slow/a`);
  await manager.waitForOutput('@ at a');
  const stopped = manager.run('stop', 'all');
  await manager.waitForOutput('Shutting down (pm2 shutdown message)');
  manager.open('a');
  expect(await slow).toMatchObject({ status: 200, body: 'done' });
  await stopped;
  expect((await manager.waitForOutput(/exited with code \[(\d+)\]/))[1]).toBe('0');
});

it('listening for that message does not keep a finished script running', async () => {
  const manager = await pm2('situations', { unheld: true }, { autorestart: false, pmx: false });
  expect((await manager.waitForOutput(/exited with code \[(\d+)\]/))[1]).toBe('0');
});

it.each([
  ['fork', undefined, ['1600']],
  ['cluster', 5_000, ['5000']],
  ['fork', 30_000, null],
])('in %s mode with a kill_timeout of %s, the boot warns of %j', async (mode, timeout, windows) => {
  const settings = { exec_mode: mode, kill_timeout: timeout };
  const manager = await pm2('surroundings', { adapter: 'express' }, settings);
  await manager.waitForOutput('@ checked');
  const warnings = manager.output.match(/WARN.*\[Shutdown\].*/g);
  expect(warnings?.map((line) => /pm2 kills this app (\d+)/.exec(line)?.[1]) ?? null).toEqual(
    windows,
  );
});
