import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';

describeResource('knex', store('knex', inPostgres, ['destroy']));
