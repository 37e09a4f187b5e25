import { expectClean, fixture } from './support/apps';
import { AS_PID_1, signalPid1 } from './support/pid-1';
import { keyspace } from './support/stores';

it('a pool that was closed is not listed as open, and the summary ends in facts', async () => {
  const exit = await (
    await fixture('open-stores', { adapter: 'express', provider: 'Database' })
  ).stop();
  expectClean(exit);
  expect(exit.report).not.toHaveProperty('stillOpen');
  expect(exit.output).toMatch(
    /LOG.*Shutdown complete in .* drains done\. ok=true durationMs=\d+ faults=0 unfinished=0\n$/,
  );
});

it('a socket that held PID 1 is named by its owner, and its wait is part of the duration', async () => {
  const config = { adapter: 'express', provider: 'Mail', options: { lingerMs: 700 } };
  const app = await fixture('open-stores', config, { env: keyspace().env, wrapper: AS_PID_1 });
  signalPid1(app);
  const { report, output } = await app.waitForExit();
  expect(report.stillOpen.items).toEqual([expect.stringMatching(/:\d+ of BullMQ queue mail$/)]);
  expect(output).toContain('Nobody closes BullMQ queue mail: call its close()');
  expect(report.durationMs).toBeGreaterThanOrEqual(690);
  expect(output).toContain(`durationMs=${report.durationMs} `);
});

it('the line that closes a store is given only where the field holds that store itself', async () => {
  const config = { adapter: 'express', provider: 'Inboxes', options: { lingerMs: 100 } };
  const app = await fixture('open-stores', config, { env: keyspace().env, wrapper: AS_PID_1 });
  signalPid1(app);
  const { output } = await app.waitForExit();
  expect(output).toContain('Nobody closes ioredis Inboxes.own: add "await this.own.quit()"');
  expect(output).toContain('Nobody closes ioredis Inboxes.tenants: call its quit()');
});
