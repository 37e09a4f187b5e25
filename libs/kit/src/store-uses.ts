// The two ways to see what uses a store. Neither sends anything to its server.
import type { Context, Use } from './contract/built-in.js';
import { isThenable } from './objects.js';
import type { AnyFunction } from './patches.js';

const IN_USE = 'a connection in use';

/** The connections that a pool has lent. */
export class Lent {
  private readonly uses = new WeakMap<object, Use>();

  constructor(
    private readonly context: Context,
    private readonly connections: () => Iterable<object>,
  ) {
    for (const connection of connections()) this.take(connection);
  }

  /** To be called as one is lent. */
  readonly take = (connection: object): Use => {
    const use = this.context.use(IN_USE);
    this.uses.set(connection, use);
    return use;
  };

  readonly list = (): Use[] =>
    Array.from(this.connections(), (one) => this.uses.get(one) ?? this.take(one));
}

/** The calls of a store that has no counters. */
export class RunningCalls {
  /** How many have begun so far. */
  total = 0;
  private readonly uses = new Set<Use>();

  constructor(private readonly context: Context) {}

  /** Returns the function that ends it. */
  begin(name: string): () => void {
    const use = this.context.use(name);
    this.total++;
    this.uses.add(use);
    return () => void this.uses.delete(use);
  }

  /** A method that is missing is skipped, since versions differ in theirs. */
  watch(
    target: object,
    key: string,
    name: string,
    counts?: (args: unknown[], self: unknown) => boolean,
  ): void {
    const method: unknown = Reflect.get(target, key);
    if (typeof method !== 'function') return;
    const count = (result: unknown, args: unknown[], self: unknown): unknown =>
      isThenable(result) && counts?.(args, self) !== false
        ? Promise.resolve(result).finally(this.begin(name))
        : result;
    this.context.wrap(
      target as Record<string, AnyFunction>,
      key,
      () =>
        function (this: unknown, ...args: unknown[]): unknown {
          return count(method.apply(this, args), args, this);
        },
    );
  }

  readonly list = (): Use[] => [...this.uses];
}

export function waiting(count: number): string[] {
  return Array<string>(count).fill('a waiting query');
}
