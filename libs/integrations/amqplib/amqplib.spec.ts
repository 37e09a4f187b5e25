import { rabbitmq, subjectOf } from '../../../test/brokers/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { describeSource, start } from '../../../test/conformance/roles';
import { said } from '../../../test/support/apps';

const amqplibIn = (app: string, config: object, options = {}) => ({
  ...subjectOf(app, (tools) => rabbitmq(tools, options), config),
  builtIn: 'amqplib',
  fixture: 'amqplib',
});

const CONSUMERS = {
  amqplib: {},
  'amqplib, with a handler that drops its promise': { dropsPromise: true },
  'amqp-connection-manager': { isManaged: true },
};

for (const [name, config] of Object.entries(CONSUMERS)) {
  describeSource(name, {
    ...amqplibIn('consumer', config),
    inPlan: 'amqplib Consumer.connection handlers',
    named: /^a message of drain_\w+$/,
    late: 'returned',
    returnsWork: true,
    hasServer: !('dropsPromise' in config),
  });
}

for (const isManaged of [false, true]) {
  describeResource(isManaged ? 'amqp-connection-manager' : 'amqplib', {
    ...amqplibIn('publisher', { isManaged }),
    inPlan: 'amqplib Publisher.connection',
  });
}

it('a consumer stops at the signal, before the delay', async () => {
  const options = { graceMs: 600_000, delayMs: 300_000 };
  const { app, driver } = await start('amqplib', amqplibIn('consumer', { adapter: 'express' }), {
    options,
  });
  app.signal();
  await driver.isListening(false);
  expect(await (await driver.publish('late'))()).toBe('returned');
  expect(said(app)).not.toContain('after Intake');
});

it('a queue that goes with this instance is served until the close, since it may bring replies', async () => {
  const subject = amqplibIn('consumer', { hold: 'Jobs' }, { queueOptions: { autoDelete: true } });
  const { app, driver } = await start('amqplib', subject, {});
  app.signal();
  await app.saw('at hold');
  await driver.publish('first');
  await app.saw('at first');
  expect(said(app)).not.toContain('asked to close');
});
