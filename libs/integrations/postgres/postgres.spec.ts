import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { FOR_GOOD } from '../../../test/conformance/roles';
import { expectClean, fixture } from '../../../test/support/apps';
import { itCommits } from '../../../test/conformance/transactions';

describeResource('postgres.js', store('postgres', inPostgres, ['end', { timeout: 5 }]));
itCommits('postgres', 'reserve()');

it.each([undefined, 2])(
  'a cursor that has finished holds no deploy (it breaks at %s)',
  async (breaksAt) => {
    const app = await fixture('postgres', { subject: 'cursor', breaksAt, options: FOR_GOOD });
    await app.saw('read');
    expectClean(await app.stop());
  },
);
