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
