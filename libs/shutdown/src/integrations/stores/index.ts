import type { Integration } from '../../contract/built-in.js';
import { databases } from './databases.js';
import { postgresStores } from './pg.js';
import { redisStores } from './redis.js';

/** What holds another store inside it comes before that store, so that the two are closed once. */
export const stores: readonly Integration[] = [...databases, ...postgresStores, ...redisStores];
