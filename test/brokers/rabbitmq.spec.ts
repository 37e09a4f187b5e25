import { describeResource } from '../conformance/resource';
import { describeSource, start } from '../conformance/roles';
import { expectClean, faults, said, SHORT_GRACE } from '../support/apps';
import { rabbitmq, subjectOf } from './drivers';
import { doneBy, itLosesNothingUnderTraffic, stopUnderTraffic } from './traffic';

const manual = (tools, options = {}) => rabbitmq(tools, { noAck: false, ...options });
const keeps = { late: 'returned', returnsWork: true } as const;
const transport = subjectOf('transport', manual, { adapter: 'express' });
const golevelup = { ...subjectOf('golevelup', rabbitmq), builtIn: 'golevelup' };

describeSource('RabbitMQ', {
  ...transport,
  ...keeps,
  inPlan: 'ServerRMQ handlers',
  named: /-request$/,
  async setUp(tools) {
    const driver = await transport.setUp(tools);
    // Before Nest 12, an app dies if its broker does so while the consumer starts.
    const untilIdle = (app) => Promise.all([driver.publish('ping', 'ping'), app.saw('ping')]);
    return { ...driver, untilIdle };
  },
});

describeSource('golevelup', {
  ...golevelup,
  ...keeps,
  inPlan: 'RabbitMQ default handlers',
  named: /^a message of drain_\w+$/,
});

const publisher = { ...subjectOf('golevelupPublisher', rabbitmq), builtIn: 'golevelup' };
describeResource('golevelup', { ...publisher, inPlan: 'RabbitMQ default connection' });

it('golevelup waits for what a hook has published, however late the broker confirms it', async () => {
  const config = { options: { lingerMs: 0 } };
  const { app, driver, server } = await start('golevelup', publisher, config, {
    holdAfter: /destroy/,
  });
  app.signal();
  await app.waitForOutput('waiting for');
  server.release();
  expectClean(await app.waitForExit());
  expect(await driver.stored()).toContain('late');
});

itLosesNothingUnderTraffic('RabbitMQ', manual);

it('RabbitMQ with automatic acks does each event, or leaves it in the queue', async () => {
  const run = await start('RabbitMQ', subjectOf('transport', rabbitmq), {});
  const { sent, exit } = await stopUnderTraffic(run, ['event']);
  expectClean(exit);
  expect([...(await doneBy(run)), ...(await run.driver.stored())].sort()).toEqual(
    [...sent.keys()].sort(),
  );
});

describe.each([
  ['RabbitMQ', transport],
  [
    'golevelup',
    { ...golevelup, setUp: subjectOf('golevelup', rabbitmq, { adapter: 'express' }).setUp },
  ],
])('%s', (name, subject) => {
  it('stops at the signal, before the delay', async () => {
    const options = { graceMs: 600_000, delayMs: 300_000 };
    const { app, driver } = await start(name, subject, { options });
    await driver.isListening(true);
    app.signal();
    await driver.isListening(false);
    expect(await (await driver.publish('late'))()).toBe('returned');
    expect(said(app)).not.toContain('after Intake');
  });

  it('returns the message of a handler that ignores the deadline, and no other', async () => {
    const { app, driver } = await start(name, subject, { options: SHORT_GRACE });
    const [deaf, first] = [await driver.publish('deaf'), await driver.publish('first')];
    await Promise.all([app.saw('at deaf'), app.saw('at first')]);
    app.signal();
    await app.saw('stopping');
    app.open('first');
    const exit = await app.waitForExit();
    expect([exit.code, await deaf(), await first()]).toEqual([1, 'returned', 'acknowledged']);
    expect(faults(exit)).toMatchObject([{ pending: { count: 1 } }]);
  });

  it.each(['stopped', 'frozen'])(
    'is not ok when a reply meets a broker that has %s',
    async (state) => {
      // golevelup waits for a reply as for any message that it publishes. Nest's transport has a cap.
      const graceMs = name === 'golevelup' ? 5_000 : 600_000;
      const { app, driver, server } = await start(name, subject, { options: { graceMs } });
      await driver.publish('first');
      await app.saw('at first');
      server.become[state]();
      app.signal();
      await app.saw('stopping');
      app.open('first');
      const exit = await app.waitForExit();
      expect([exit.code, exit.report.ok]).toEqual([1, false]);
      expect(exit.output).not.toMatch(/unhandledRejection|uncaughtException/);
    },
  );
});

it.each(['transport', 'golevelup'])(
  '%s serves a queue that would go with its consumer through the delay',
  async (name) => {
    const temporary = (tools) => rabbitmq(tools, { queueOptions: { autoDelete: true } });
    const subject = subjectOf(name, temporary, { adapter: 'express' });
    const { app, driver } = await start(name, subject, {
      options: { graceMs: 600_000, delayMs: 300_000 },
    });
    await driver.isListening(true);
    app.signal();
    await app.waitForOutput('waiting for the delay');
    await driver.publish('first');
    await expect(app.saw('at first')).resolves.toBeDefined();
  },
);
