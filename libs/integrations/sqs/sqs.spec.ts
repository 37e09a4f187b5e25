import { describeSource, FOR_GOOD, start } from '../../../test/conformance/roles';
import { expectClean, faults, hasVersion, said } from '../../../test/support/apps';
import { drillFixture } from '../../../test/support/drill';
import { relay } from '../../../test/support/relay';
import { keyspace } from '../../../test/support/stores';
import { sqsQueue } from './queue.driver';

const sqs = {
  builtIn: 'sqs',
  fixture: 'sqs',
  inPlan: 'SQS consumer drain_',
  named: /^drain_\w+ message [\w-]+$/,
  late: 'returned' as const,
  returnsWork: true,
  async setUp({ prefix }) {
    const [queue, server] = [await sqsQueue(prefix), await relay(process.env.SQS_URL)];
    const polled = server.heard(/ReceiveMessage/);
    return {
      queue,
      server,
      config: { endpoint: server.url.replace(/\/$/, '') },
      untilIdle: () => polled,
      async send(_app, id) {
        await queue.add(id);
        return async () => {
          const { visible, hidden } = await queue.left();
          if (visible.includes(id)) return 'returned' as const;
          return hidden === 0 ? ('acknowledged' as const) : undefined;
        };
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
    await driver.untilIdle();
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.output).not.toContain('WARN');
    expect(said(exit)).toContain('heard stopped');
    expect(said(exit)).not.toContain('consumer error');
  });

  if (hasVersion('sqs-consumer', '9'))
    it('waits for its poll where the app has asked for that, and handles what the poll brings', async () => {
      const { app, driver } = await start('sqs-consumer', sqs, {
        consumer: { pollingCompleteWaitTimeMs: 22_000 },
      });
      await driver.untilIdle();
      app.signal();
      await app.saw('after Http');
      app.open('late');
      await driver.queue.add('late');
      expectClean(await app.waitForExit());
      expect(await driver.queue.left()).toEqual({ visible: [], hidden: 0 });
    });

  it('sends no poll that was still waiting for its callback at the signal', async () => {
    const { app, driver } = await start('sqs-consumer', sqs, { asksFirst: true });
    await driver.queue.add('late');
    app.signal();
    await app.saw('stopping');
    app.open('permit');
    expectClean(await app.waitForExit());
    expect(await driver.queue.left()).toEqual({ visible: ['late'], hidden: 0 });
  });

  it('makes only the unfinished messages of a poll visible when they ignore the deadline', async () => {
    const config = { asksFirst: true, ignoresDeadline: true, options: { graceMs: 3_000 } };
    const { app, driver } = await start('sqs-consumer', sqs, config);
    await driver.queue.add('quick', 'stuck');
    app.open('permit');
    await app.saw('at stuck');
    app.signal();
    app.open('quick');
    expect(faults(await app.waitForExit())).toMatchObject([
      { pending: { items: [expect.stringMatching(sqs.named)] } },
    ]);
    expect(await driver.queue.left()).toEqual({ visible: ['stuck'], hidden: 0 });
  });

  it('fails the drill when its message is cut', async () => {
    const { prefix, env } = keyspace();
    await (await sqsQueue(prefix)).add('stuck');
    const { pass, failures } = await drillFixture(
      'sqs',
      { subject: 'sqs-consumer', options: { graceMs: 2_000 } },
      env,
    );
    expect([pass, failures[0].cause]).toEqual([
      false,
      expect.stringContaining(`${prefix} message`),
    ]);
  });
});
