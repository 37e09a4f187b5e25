import { describeSource, start } from '../../../test/conformance/roles';
import { faults } from '../../../test/support/apps';
import { activitiesOn } from './activities.driver';

const temporal = {
  builtIn: 'temporal',
  fixture: 'temporal',
  inPlan: 'Temporal worker drain_',
  named: /^drain_\w+ tasks$/,
  late: 'returned' as const,
  setUp: async ({ prefix, through }) => ({
    config: { address: new URL(await through(process.env.TEMPORAL_URL)).host },
    send: await activitiesOn(prefix),
  }),
};

for (const name of ['Temporal worker', 'nestjs-temporal', 'nestjs-temporal-core'])
  describeSource(name, { ...temporal, hasServer: name === 'Temporal worker' });

it('is not ok over a result that was on its way at the signal, and never arrives', async () => {
  const { app, driver, server } = await start('Temporal worker', temporal, {
    idle: true,
    tellsWhenIdle: true,
  });
  await driver.send(app, 'first');
  await app.saw('at first');
  server.become.frozen();
  app.open('first');
  await app.saw('no task is counted');
  const exit = await app.stop();

  expect(exit.code).toBe(1);
  expect(faults(exit).map(({ name }) => name)).toEqual([
    expect.stringMatching(/^The last results of Temporal worker/),
  ]);
});
