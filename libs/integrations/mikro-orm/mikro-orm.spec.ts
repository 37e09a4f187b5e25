import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { itCommits, stopInTransaction } from '../../../test/conformance/transactions';
import { expectClean } from '../../../test/support/apps';

describeResource('mikro-orm', store('mikro-orm', inPostgres, ['close', true]));
itCommits('mikro-orm', 'begin()');

// This store only looks idle, so all that saves the rows is that its close gets lingerMs.
itCommits('mikro-orm', 'its query builder', 300_000);

it('a close that has not ended after lingerMs is named', async () => {
  const { app } = await stopInTransaction('mikro-orm', 'its query builder', 100);
  const exit = await app.waitForExit();
  expectClean(exit);
  expect(exit.report.unfinished.items).toEqual(['the close of mikro-orm store.orm']);
});
