// What can hold up `process.exit()`, and cannot hold up a stock app, which dies of its signal.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fixture, NODE, tempFolder } from './support/apps';
import { AS_PID_1, signalPid1 } from './support/pid-1';

const CAN_EXEC = String(execFileSync(NODE, ['-p', 'typeof process.execve'])).includes('function');

it('the process dies of its signal where process.exit() throws', async () => {
  const app = await fixture('own-shutdown', { scenario: 'exitThrows' });
  await app.saw('exit throws');
  expect(await app.stop({ signal: 'SIGINT' })).toMatchObject({
    signal: 'SIGINT',
    report: { ok: true },
  });
});

it.each(CAN_EXEC ? [false, true] : [false])(
  'the process ends although a read hangs in the thread pool (PID 1: %s)',
  async (isPid1) => {
    const fifo = join(tempFolder(), 'fifo');
    execFileSync('mkfifo', [fifo]);
    const config = { scenario: 'readHangs', fifo, options: { graceMs: 2_000, lingerMs: 0 } };
    const app = await fixture('own-shutdown', config, { wrapper: isPid1 ? AS_PID_1 : [] });
    await app.saw('reading');
    if (isPid1) signalPid1(app);
    else app.signal();
    const exit = await app.waitForExit();
    expect(exit).toMatchObject({
      ...(CAN_EXEC ? { code: 0 } : { signal: 'SIGTERM' }),
      report: { ok: true },
    });
    expect(exit.output).toMatch(/WARN.*hangs in the thread pool[^]*@ exit listener/);
  },
);
