import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { itCommits } from '../../../test/conformance/transactions';

describeResource('kysely', store('kysely', inPostgres, ['destroy']));
itCommits('kysely', 'withSchema()');
