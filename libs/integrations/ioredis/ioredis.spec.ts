import { inRedis, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';

describeResource('ioredis', store('ioredis', inRedis, ['disconnect', false], { unrefs: true }));
