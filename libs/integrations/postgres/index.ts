import type { Context } from '../../kit/src/contract/built-in.js';
import type { AnyFunction } from '../../kit/src/patches.js';
import { store } from '../../kit/src/store.js';
import { RunningCalls } from '../../kit/src/store-uses.js';

interface Query {
  readonly handler: unknown;
  readonly executed: boolean;
  handle: AnyFunction;
  resolve: AnyFunction;
  reject: AnyFunction;
}

interface Sql {
  unsafe(text: string): Query;
  readonly begin: unknown;
  readonly listen: unknown;
  reserve?(): Promise<{ release(): void }>;
  end(options?: { timeout: number }): Promise<void>;
}

/** A cursor replaces its query's `resolve` and `reject` at each step, so whatever is assigned later is covered too. */
function beforeEachCall(query: Query, key: 'resolve' | 'reject', act: () => void): void {
  let settle = query[key];
  const wrapper = (value: unknown): unknown => {
    act();
    return settle.call(query, value);
  };
  Object.defineProperty(query, key, {
    configurable: true,
    get: () => wrapper,
    set: (next: AnyFunction) => (settle = next),
  });
}

/** It has no counters, and its queries come from a call of the store itself. Each starts in its class's `handle`. */
function watchQueries(sql: Sql, calls: RunningCalls, context: Context): void {
  const sample = sql.unsafe('');
  const prototype = Reflect.getPrototypeOf(sample) as Query;
  const { handle } = prototype;
  context.wrap(
    prototype,
    'handle',
    () =>
      function (this: Query, ...args: unknown[]): unknown {
        if (this.handler === sample.handler && !this.executed) {
          const done = calls.begin('a running query');
          for (const key of ['resolve', 'reject'] as const) beforeEachCall(this, key, done);
        }
        return handle.apply(this, args);
      },
  );
}

/** A reserved connection has queries of its own, and is in use until it is released. */
function watchReserve(sql: Sql, calls: RunningCalls, context: Context): void {
  if (!sql.reserve) return;
  context.wrap(sql, 'reserve', (reserve) => async () => {
    const done = calls.begin('a connection in use');
    const reserved = await reserve().catch((error: unknown) => {
      done();
      throw error;
    });
    const release = reserved.release.bind(reserved);
    reserved.release = () => {
      done();
      release();
    };
    return reserved;
  });
}

export const postgres = store<Sql>({
  name: 'postgres',
  phase: 'database',
  has: ['unsafe', 'begin', 'listen', 'end'],
  closers: ['end'],
  adopt(sql, context) {
    const calls = new RunningCalls(context);
    const close = sql.end.bind(sql);
    watchQueries(sql, calls, context);
    watchReserve(sql, calls, context);
    calls.watch(sql, 'begin', 'an open transaction');
    return { uses: calls.list, cut: () => void close({ timeout: 0 }) };
  },
});
