import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';

describeResource('sequelize', store('sequelize', inPostgres, ['close']));
