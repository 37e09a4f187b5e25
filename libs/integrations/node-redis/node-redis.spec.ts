import { inRedis, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';

describeResource(
  'node-redis',
  store('node-redis', { setUp: inRedis.setUp }, ['destroy'], { unrefs: true }),
);
