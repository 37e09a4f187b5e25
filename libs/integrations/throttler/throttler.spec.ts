import { inRedis } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';

describeResource('throttler', {
  builtIn: 'throttler',
  fixture: 'throttler-resource',
  inPlan: 'throttler storage',
  ...inRedis,
});
