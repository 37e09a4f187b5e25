import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { itCommits } from '../../../test/conformance/transactions';

describeResource('postgres.js', store('postgres', inPostgres, ['end', { timeout: 5 }]));
itCommits('postgres', 'reserve()');
