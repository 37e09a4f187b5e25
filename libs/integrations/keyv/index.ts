import { store } from '../../kit/src/store.js';
import { RunningCalls } from '../../kit/src/store-uses.js';

interface Keyv {
  readonly opts: { store?: { disconnect?: unknown } };
  readonly hooks: unknown;
  readonly get: unknown;
  disconnect(): Promise<unknown>;
}

/** The stores of cache-manager. One in memory has nothing to close. */
export const keyv = store<Keyv>({
  name: 'keyv',
  phase: 'connections',
  has: ['opts', 'hooks', 'get', 'disconnect'],
  closers: ['disconnect'],
  fits: ({ opts }) => typeof opts.store?.disconnect === 'function',
  adopt(cache, context) {
    const calls = new RunningCalls(context);
    for (const key of ['set', 'setMany', 'delete', 'deleteMany', 'clear'])
      calls.watch(cache, key, 'a write');
    return { uses: calls.list };
  },
});
