import { inRedis, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { inSentinel } from './sentinel.driver';

const server = { setUp: inRedis.setUp };

describeResource('client', store('node-redis', server, ['destroy'], { unrefs: true }));
describeResource('pool', store('node-redis', server, ['destroy']));
describeResource('sentinel', store('node-redis', inSentinel, ['destroy']));
