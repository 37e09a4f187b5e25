import { describeRabbitConsumer } from '../conformance/rabbitmq';
import { describeSource, start } from '../conformance/roles';
import { expectClean } from '../support/apps';
import { rabbitmq, subjectOf } from './drivers';
import { doneBy, itLosesNothingUnderTraffic, stopUnderTraffic } from './traffic';

const manual = (tools, options = {}) => rabbitmq(tools, { noAck: false, ...options });
const keeps = { late: 'returned', returnsWork: true } as const;
const transport = subjectOf('transport', manual, { adapter: 'express' });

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

itLosesNothingUnderTraffic('RabbitMQ', manual);

it('RabbitMQ with automatic acks does each event, or leaves it in the queue', async () => {
  const run = await start('RabbitMQ', subjectOf('transport', rabbitmq), {});
  const { sent, exit } = await stopUnderTraffic(run, ['event']);
  expectClean(exit);
  expect([...(await doneBy(run)), ...(await run.driver.stored())].sort()).toEqual(
    [...sent.keys()].sort(),
  );
});

// The transport's wait for a reply has a cap of its own, so it needs no short grace.
describeRabbitConsumer(
  'RabbitMQ',
  (options) => subjectOf('transport', (tools) => manual(tools, options), { adapter: 'express' }),
  600_000,
);

it("the channels of a client are not taken for the app's own", async () => {
  const { app } = await start('RabbitMQ', subjectOf('client', rabbitmq), {});
  expect(JSON.stringify((await app.stop()).report)).not.toContain('amqplib');
});
