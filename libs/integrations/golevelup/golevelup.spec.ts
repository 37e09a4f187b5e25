import { rabbitmq, subjectOf } from '../../../test/brokers/drivers';
import { describeRabbitConsumer } from '../../../test/conformance/rabbitmq';
import { describeResource } from '../../../test/conformance/resource';
import { describeSource, start } from '../../../test/conformance/roles';
import { expectClean, planIn } from '../../../test/support/apps';

const golevelupIn = (app: string, options = {}, config = {}) => ({
  ...subjectOf(app, (tools) => rabbitmq(tools, options), config),
  builtIn: 'golevelup',
  fixture: 'golevelup',
});

describeSource('golevelup', {
  ...golevelupIn('consumer'),
  late: 'returned',
  returnsWork: true,
  inPlan: 'RabbitMQ default handlers',
  named: /^a message of drain_\w+$/,
});

const publisher = golevelupIn('publisher');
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

// It waits for a reply as for any message that it publishes, so the grace must be short.
describeRabbitConsumer(
  'golevelup',
  (options) => golevelupIn('consumer', options, { adapter: 'express' }),
  5_000,
);

it("its channels are not taken for the app's own", async () => {
  const { app } = await start('golevelup', golevelupIn('consumer'), {});
  expect(planIn(app.output)).not.toContain('amqplib');
});
