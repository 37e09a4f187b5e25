import { describeSource, start } from '../conformance/roles';
import { expectClean, said } from '../support/apps';
import { mqtt, nats, subjectOf } from './drivers';
import { doneBy, itLosesNothingUnderTraffic, stopUnderTraffic } from './traffic';

describe.each([
  ['NATS', nats, 'ServerNats handlers'],
  ['MQTT', mqtt, 'ServerMqtt handlers'],
])('%s', (name, connect, inPlan) => {
  const subject = subjectOf('transport', connect, { adapter: 'express' });
  describeSource(name, {
    ...subject,
    inPlan,
    named: /-request$/,
    late: 'refused',
    stopsAfter: 'after Http',
  });
  itLosesNothingUnderTraffic(name, connect);

  it('is served through the delay', async () => {
    const options = { graceMs: 600_000, delayMs: 300_000 };
    const { app, driver } = await start(name, subject, { options });
    app.signal();
    await app.saw('stopping');
    await driver.send(app, 'first');
    await expect(app.saw('at first')).resolves.toBeDefined();
  });
});

it('MQTT with clean: false keeps its subscriptions, so the next instance gets the rest', async () => {
  const lasting = (tools) =>
    mqtt(
      tools,
      { clean: false, clientId: tools.prefix, gracefulShutdown: true },
      { shared: false },
    );
  const run = await start('MQTT', subjectOf('transport', lasting), {});
  const { sent, exit } = await stopUnderTraffic(run, ['event']);
  expectClean(exit);
  expect(said(exit).slice(said(exit).indexOf('destroy')).join()).not.toMatch(/(at|past) m/);
  sent.set('between', run.driver.publish('between', 'event'));
  await sent.get('between');

  const next = await run.startAnother();
  const left = [...sent.keys()].filter((id) => !said(exit).includes(`past ${id}`));
  [...sent.keys()].forEach(next.open);
  await Promise.all(left.map((id) => next.saw(`at ${id}`)));
  expectClean(await next.stop());
  // At QoS 1, one that arrives as the client disconnects is handled, and then delivered again.
  expect(new Set(await doneBy(run))).toEqual(new Set(sent.keys()));
});
