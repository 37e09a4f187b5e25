import { types } from 'node:util';
import { store } from '../../kit/src/store.js';
import { RunningCalls } from '../../kit/src/store-uses.js';

interface Keyv {
  /** Its adapter. That of version 6 for memory has a `disconnect` too, and keeps a map as its own `store`. */
  readonly store: { disconnect?: unknown; store?: unknown } | undefined;
  readonly hooks: unknown;
  readonly stats: unknown;
  readonly get: unknown;
  disconnect(): Promise<unknown>;
}

/** The stores of cache-manager. One in memory has nothing to close. */
export const keyv = store<Keyv>({
  name: 'keyv',
  phase: 'connections',
  has: ['stats', 'hooks', 'get', 'disconnect'],
  needs: ['store'],
  closers: ['disconnect'],
  fits: ({ store }) => typeof store?.disconnect === 'function' && !types.isMap(store.store),
  adopt(cache, context) {
    const calls = new RunningCalls(context);
    for (const key of ['set', 'setMany', 'setRaw', 'setManyRaw', 'delete', 'deleteMany', 'clear'])
      calls.watch(cache, key, 'a write');
    return { uses: calls.list };
  },
});
