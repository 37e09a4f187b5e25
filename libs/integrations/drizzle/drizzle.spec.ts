import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';

describeResource(
  'drizzle on pg',
  store('drizzle', inPostgres, ['end'], { inPlan: 'pg ', unrefs: true }),
);
describeResource(
  'drizzle on postgres.js',
  store('drizzle', inPostgres, ['end'], { inPlan: 'postgres ' }),
);
