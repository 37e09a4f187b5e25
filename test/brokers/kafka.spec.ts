import { describeSource, start } from '../conformance/roles';
import { expectClean, faults, said, SHORT_GRACE } from '../support/apps';
import { kafka, subjectOf } from './drivers';
import { doneBy } from './traffic';

describeSource('Kafka', {
  ...subjectOf('transport', kafka, { adapter: 'express' }),
  inPlan: 'ServerKafka handlers',
  named: /-request$/,
  late: 'returned',
  returnsWork: true,
});

/** Starts a standalone app on a backlog, which it fetches in one batch for each partition. */
async function startOn(backlog: string[][], run: object, options = {}) {
  const outcomes = new Map<string, () => Promise<string>>();
  async function connect(tools) {
    const driver = await kafka(tools, { run });
    for (const [partition, ids] of backlog.entries())
      for (const id of ids) outcomes.set(id, await driver.publish(id, 'event', partition));
    return driver;
  }
  const started = await start('Kafka', subjectOf('transport', connect), { options });
  const fates = () => Promise.all(backlog.flat().map((id) => outcomes.get(id)()));
  return { ...started, fates };
}

it.each([true, false])(
  'Kafka commits what runs on two partitions, and takes no more of their backlog (autoCommit: %s)',
  async (autoCommit) => {
    const backlog = [
      ['a1', 'a2'],
      ['b1', 'b2'],
    ];
    const run = await startOn(backlog, { partitionsConsumedConcurrently: 2, autoCommit });
    const { app } = run;
    await Promise.all([app.saw('at a1'), app.saw('at b1')]);
    app.signal();
    await app.saw('stopping');
    ['a1', 'a2', 'b2'].forEach(app.open);
    await app.waitForOutput('waiting for ServerKafka handlers');
    app.open('b1');
    expectClean(await app.waitForExit());
    expect(await doneBy(run)).toEqual(['a1', 'b1']);
    expect(await run.fates()).toEqual(['acknowledged', 'returned', 'acknowledged', 'returned']);
  },
);

it('Kafka commits the messages before one whose handler ignores the deadline', async () => {
  const { app, fates } = await startOn([['first', 'deaf', 'third']], {}, SHORT_GRACE);
  app.open('first');
  await app.saw('at deaf');
  const exit = await app.stop();
  expect(faults(exit)).toMatchObject([{ pending: { items: [expect.stringMatching(/-event$/)] } }]);
  expect(await fates()).toEqual(['acknowledged', 'returned', 'returned']);
  expect(said(exit)).not.toContain('at third');
});
