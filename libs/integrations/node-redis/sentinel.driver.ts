import { inRedis } from '../../../test/conformance/drivers';
import { Services } from '../../../scripts/services.js';
import { defer } from '../../../test/support/cleanup';

/** Each test has a real sentinel of its own, whose master is that test's relay. */
export const inSentinel = {
  async setUp(tools) {
    const { env, stored } = await inRedis.setUp(tools);
    const services = new Services();
    defer(() => services.stop());
    const port = await services.redisSentinel((env as { REDIS_URL: string }).REDIS_URL);
    return { stored, hangUp: () => services.stop(), config: { sentinelPort: port } };
  },
};
