import type { Resource } from '../../../kit/src/contract/built-in.js';
import type { AnyFunction, Patches } from '../../../kit/src/patches.js';
import { SHUTDOWN_HOOKS } from '../nest/lifecycle.js';
import type { NestHooks } from './hooks.js';
import type { Basics } from './steps.js';

interface Needs extends Basics {
  readonly patches: Patches;
  readonly hooks: NestHooks;
}

/**
 * The app's own close of one resource. A call from a shutdown hook is deferred, so that later hooks can
 * still use the resource, and is made when its phase comes. Any other call goes through at once.
 */
export class DeferredClose {
  /** It is `asked` once a hook's close has been deferred. */
  state: 'open' | 'asked' | 'closed' = 'open';
  /** Makes the first call that was deferred. */
  private deferredCall?: () => unknown;
  /** What a close that went through at once has returned. */
  private earlierClose?: unknown;

  constructor(
    private readonly resource: Resource,
    private readonly app: Needs,
    /** Waits for the resource's users, within the time that hooks have left. */
    private readonly waitForUsers: (leftMs: number) => Promise<void>,
  ) {
    for (const [target, method] of resource.replaces ?? []) {
      if (SHUTDOWN_HOOKS.includes(method)) this.claimHook(target, method);
      else this.intercept(target as Record<string, AnyFunction>, method);
    }
  }

  /** Closes the resource, unless the app has. */
  close(): unknown {
    if (this.state === 'closed') return Promise.allSettled([this.earlierClose]);
    // The library may call another of its closers, which must go through.
    this.state = 'closed';
    return this.resource.close ? this.resource.close() : this.deferredCall?.();
  }

  /** Such a hook does nothing but close the resource, so it counts as asking. */
  private claimHook(target: object, hook: string): void {
    this.app.hooks.claim(target, hook);
    this.state = 'asked';
  }

  private intercept(target: Record<string, AnyFunction>, method: string): void {
    const original = target[method] as AnyFunction;
    const onCall = (self: unknown, args: unknown[]): unknown =>
      this.onCall(method, (...given: unknown[]): unknown => original.apply(self, given), args);
    this.app.patches.wrap(
      target,
      method,
      () =>
        function (this: unknown, ...args: unknown[]): unknown {
          return onCall(this, args);
        },
    );
  }

  private onCall(method: string, call: AnyFunction, args: unknown[]): unknown {
    const { resource } = this;
    const { isStopping, shutdown } = this.app.state;
    if (!isStopping) return call(...args);
    const isFromHook = shutdown === 'hooks' && this.state !== 'closed';
    const atOnce = !isFromHook || resource.closesAtOnce?.(method, args);
    if (!atOnce) return this.defer(call, args);
    // A drain of the app's own keeps its place. A store of the app's may connect again afterwards, so it stays watched.
    if (resource.closedByApp !== true) this.state = 'closed';
    if (atOnce === 'cut') {
      const callback = args.find((one) => typeof one === 'function') as () => void;
      return Promise.resolve(resource.cut?.()).then(callback);
    }
    this.earlierClose = call(...args);
    return this.earlierClose;
  }

  /** The hook's next step may cut the way to the server, so its call returns only once the store is idle. */
  private async defer(call: AnyFunction, args: unknown[]): Promise<void> {
    const { resource, app } = this;
    const callback = typeof args.at(-1) === 'function' ? (args.at(-1) as () => void) : undefined;
    this.state = 'asked';
    this.deferredCall ??= (): unknown =>
      callback ? withPromise(call, args.slice(0, -1)) : call(...args);
    resource.onCloseDeferred?.(false);
    await app.hooks.waitInsideHook(async (leftMs) => {
      // A query that the hook has not awaited reaches the pool a turn later.
      await app.clock.nextTurn();
      await this.waitForUsers(leftMs);
    });
    resource.onCloseDeferred?.(true);
    callback?.();
  }
}

function withPromise(call: AnyFunction, args: unknown[]): Promise<void> {
  return new Promise((resolve, reject) => {
    call(...args, (error?: Error) => (error ? reject(error) : resolve()));
  });
}
