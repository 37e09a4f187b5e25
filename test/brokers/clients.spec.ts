import { describeResource } from '../conformance/resource';
import { start } from '../conformance/roles';
import { expectClean, faults, IS_REPEAT, itOnce } from '../support/apps';
import { kafka, mqtt, nats, rabbitmq, redisChannel, subjectOf, tcpServer } from './drivers';

const BROKERS = {
  RabbitMQ: rabbitmq,
  NATS: nats,
  MQTT: (tools) => mqtt(tools, {}, { shared: false }),
  Kafka: (tools) => kafka(tools, { producerOnlyMode: true }),
  Redis: redisChannel,
  TCP: tcpServer,
};

/** So that a handshake outlasts a shutdown that does not wait for it. */
const LAG_MS = 100;

async function emitUnawaited(name: string, config: object) {
  const subject = subjectOf('unawaitedEvents', BROKERS[name]);
  const { app, driver } = await start(
    name,
    subject,
    { adapter: 'express', ...config },
    { lagMs: LAG_MS },
  );
  const exit = await app.stop();
  return { exit, count: (await driver.stored()).length };
}

for (const [name, connect] of Object.entries(BROKERS)) {
  if (!IS_REPEAT)
    describeResource(`a ${name} client`, {
      ...subjectOf('client', connect),
      inPlan: 'client BUS',
      flushes: true,
    });

  it(`a ${name} client sends the events that nobody awaited, on its first use`, async () => {
    const { exit, count } = await emitUnawaited(name, { madeBy: 'ByModule' });
    expectClean(exit);
    expect(count).toBe(20);
  });
}

// TCP has no handshake, and so may be in time.
itOnce.each(['RabbitMQ', 'NATS', 'MQTT', 'Kafka', 'Redis'])(
  'a %s client on stock Nest loses such events',
  async (name) => {
    const { count } = await emitUnawaited(name, { madeBy: 'ByModule', stock: true });
    expect(count).toBeLessThan(20);
  },
);

it.each(['ByDecorator', 'NeverClosed', 'ClosedByADrain'])(
  'they are sent by any client: %s',
  async (madeBy) => {
    const { exit, count } = await emitUnawaited('RabbitMQ', { madeBy });
    expectClean(exit);
    expect(count).toBe(20);
  },
);

it.each(['ByModule', 'ClosedByADrain'])(
  'they are sent however slow the handshake is: %s',
  async (madeBy) => {
    const subject = subjectOf('unawaitedEvents', rabbitmq);
    const { app, driver, server } = await start(
      'RabbitMQ',
      subject,
      { madeBy },
      { holdAfter: /AMQP/ },
    );
    app.signal();
    await app.waitForOutput('waiting for');
    server.release();
    expectClean(await app.waitForExit());
    expect(await driver.stored()).toHaveLength(20);
  },
);

it.each(['stopped', 'frozen'])('events that a %s broker never got are named', async (state) => {
  const subject = subjectOf('unawaitedEvents', nats);
  const config = { madeBy: 'ByModule', options: { graceMs: 5_000 } };
  const { app, server } = await start('NATS', subject, config);
  server.become[state]();
  const exit = await app.stop();
  expect(exit.code).toBe(1);
  expect(JSON.stringify(faults(exit))).toMatch(/the event drain_\w+-event/);
});
