import { defer } from '../../../test/support/cleanup';
import { redisOptions } from '../../../test/support/stores';
import { installed } from '../../../test/support/installed';

/** The spec's own handle on the fixture's Bull queue, past any relay. */
export function bullQueue(prefix: string, name = 'work') {
  const redis = redisOptions(process.env.REDIS_URL);
  const queue = new (installed('bull'))(name, { redis, prefix });
  defer(() => queue.close());
  return queue;
}
