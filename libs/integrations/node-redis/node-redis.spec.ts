import { inRedis, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { inSentinel } from './sentinel.driver';

const server = { setUp: inRedis.setUp };

// That install has node-redis 4, which has no pool, sentinel or `destroy()`.
if (process.env.DRAIN_INSTALL === 'nest-10') {
  describeResource('client', store('node-redis', server, ['quit']));
} else {
  describeResource('client', store('node-redis', server, ['destroy'], { unrefs: true }));
  describeResource('pool', store('node-redis', server, ['destroy']));
  describeResource('sentinel', store('node-redis', inSentinel, ['destroy']));
}
