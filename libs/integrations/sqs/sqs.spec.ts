import { describeSource, FOR_GOOD, start } from '../../../test/conformance/roles';
import { expectClean, faults, said } from '../../../test/support/apps';
import { drillFixture } from '../../../test/support/drill';
import { sqsServer } from './server.driver';

const sqs = {
  builtIn: 'sqs',
  fixture: 'sqs',
  inPlan: 'SQS consumer work',
  named: /^work message first$/,
  late: 'returned' as const,
  returnsWork: true,
  async setUp({ through }) {
    const queue = await sqsServer();
    return {
      queue,
      config: { endpoint: await through(queue.url) },
      untilIdle: queue.untilPolled,
      async send(_app, id) {
        queue.add(id);
        return async () => ({ deleted: 'acknowledged', visible: 'returned' })[queue.states.get(id)];
      },
    };
  },
};

describeSource('sqs-consumer', { ...sqs, hasServer: true });
describeSource('@ssut/nestjs-sqs', sqs);
describeSource('@ssut/nestjs-sqs, in batches', sqs);

describe('an SQS consumer', () => {
  it("ends its idle long poll at the signal, with no warning, and the app's hook still hears `stopped`", async () => {
    const { app, driver } = await start('sqs-consumer', sqs, {
      options: { ...FOR_GOOD, lingerMs: 600_000 },
    });
    await driver.queue.untilPolled();
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.output).not.toContain('WARN');
    expect(said(exit)).toContain('heard stopped');
    expect(said(exit)).not.toContain('consumer error');
  });

  it('sends no poll that was still waiting for its callback at the signal', async () => {
    const { app, driver } = await start('sqs-consumer', sqs, { asksFirst: true });
    driver.queue.add('late');
    app.signal();
    await app.saw('stopping');
    app.open('permit');
    expectClean(await app.waitForExit());
    expect(driver.queue.states.get('late')).toBe('visible');
  });

  it('makes only the unfinished messages of a poll visible when they ignore the deadline', async () => {
    const { app, driver } = await start('sqs-consumer', sqs, {
      ignoresDeadline: true,
      options: { graceMs: 3_000 },
    });
    await driver.queue.untilPolled();
    driver.queue.add('quick', 'stuck');
    await app.saw('at stuck');
    app.signal();
    app.open('quick');
    expect(faults(await app.waitForExit())).toMatchObject([
      { pending: { items: ['work message stuck'] } },
    ]);
    expect(Object.fromEntries(driver.queue.states)).toEqual({ quick: 'deleted', stuck: 'visible' });
  });

  it('fails the drill when its message is cut', async () => {
    const queue = await sqsServer();
    queue.add('stuck');
    const config = { subject: 'sqs-consumer', endpoint: queue.url, options: { graceMs: 2_000 } };
    const { pass, failures } = await drillFixture('sqs', config);
    expect([pass, failures[0].cause]).toEqual([
      false,
      expect.stringContaining('work message stuck'),
    ]);
  });
});
