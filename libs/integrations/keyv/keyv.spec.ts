import { inRedis, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';

describeResource('keyv', store('keyv', { setUp: inRedis.setUp }, ['disconnect']));
