import type { Resource } from '../../../kit/src/contract/built-in.js';
import { Overrun, type Task, type Time } from '../engine/drain.js';
import { FLUSH_MS, GOODBYE_MS, SHORT_LINGER_MS } from '../../../kit/src/limits.js';
import { describeError } from '../../../kit/src/contract/report.js';
import { SHUTDOWN_HOOKS } from '../nest/lifecycle.js';
import { log } from '../../../kit/src/log.js';
import type { AnyFunction } from '../../../kit/src/patches.js';
import type { Coordinator } from './coordinator.js';
import { ResourceUsers } from './resource-users.js';

const CLOSE_CAPS = { connections: GOODBYE_MS, database: FLUSH_MS };

/** One resource through a shutdown. It is closed once, by the app or at its phase, or else stays open until the exit. */
export class ManagedResource {
  private state: 'open' | 'asked' | 'closed' = 'open';
  /** Makes the first call of a hook that was put off. */
  private ownCall?: () => unknown;
  /** What the app's own close returned, if that was not put off. */
  private ownClose?: unknown;
  private readonly users: ResourceUsers;

  constructor(
    private readonly resource: Resource,
    private readonly host: Coordinator,
    private readonly guard: (act: () => void) => void,
    quiet = false,
  ) {
    this.users = new ResourceUsers(resource, host, guard);
    for (const [target, method] of resource.replaces ?? []) {
      if (SHUTDOWN_HOOKS.includes(method)) this.claimHook(target, method);
      else this.putOff(target as Record<string, AnyFunction>, method);
    }
    const isDue = (): boolean => !this.isLeftToApp || this.state === 'asked';
    // Until the hooks are over, one of them may yet ask for the close.
    const mayBeDue = (): boolean =>
      isDue() || (host.hooks.exist && host.state.shutdown !== 'closing');
    host.add(resource.phase, {
      ...this.task(),
      quiet,
      needsMs: () => (mayBeDue() ? Math.min(this.capMs, FLUSH_MS) : 0),
      run: (time) => (isDue() ? this.drain(time) : this.awaitUsers(time)),
    });
  }

  /** The task that waits for the last users of a resource that nobody has closed. It stays open. */
  lastWait(): Task | undefined {
    if (!this.staysOpen) return undefined;
    const run = async ({ budgetMs }: Time): Promise<void> => {
      const lost = await this.untilIdle(budgetMs);
      if (lost.length === 0) return;
      this.users.cut();
      throw new Overrun(lost);
    };
    return { ...this.task(), run };
  }

  unrefIdle(): void {
    if (this.staysOpen) this.guard(() => this.resource.unrefIdle?.());
  }

  private get isLeftToApp(): boolean {
    const { onlyIfAsked = false } = this.resource;
    return onlyIfAsked === 'if the process lives on' ? this.host.process.willLiveOn : onlyIfAsked;
  }

  private get staysOpen(): boolean {
    return this.isLeftToApp && this.state === 'open';
  }

  private get capMs(): number {
    const { timeoutMs, closeMs, phase } = this.resource;
    return timeoutMs ?? closeMs ?? CLOSE_CAPS[phase];
  }

  private task(): Omit<Task, 'run'> {
    const { name, timeoutMs, waitsFor = 'its close to end' } = this.resource;
    const pending = (): string[] => {
      const { names } = this.users;
      return names.length > 0 ? names : [waitsFor];
    };
    return { name, timeoutMs, pending };
  }

  /** The hook does nothing but close it, so it counts as asking. */
  private claimHook(target: object, hook: string): void {
    this.host.hooks.claim(target, hook);
    this.state = 'asked';
  }

  private putOff(target: Record<string, AnyFunction>, method: string): void {
    const { host, resource } = this;
    const original = target[method] as AnyFunction;
    const onCall = (self: unknown, args: unknown[]): unknown => {
      const call = (...given: unknown[]): unknown => original.apply(self, given);
      if (!host.run) return call(...args);
      const isHooks = host.state.shutdown === 'hooks' && this.state !== 'closed';
      const atOnce = !isHooks || resource.closesAtOnce?.(method, args);
      if (!atOnce) return this.ask(call, args);
      // A drain of the app's own keeps its place. A store may connect again afterwards, as ioredis and Prisma do.
      if (resource.onlyIfAsked !== true) this.state = 'closed';
      if (atOnce === 'cut')
        return Promise.resolve(resource.cut?.()).then(
          args.find((one) => typeof one === 'function') as () => void,
        );
      return (this.ownClose = call(...args));
    };
    host.patches.wrap(
      target,
      method,
      () =>
        function (this: unknown, ...args: unknown[]): unknown {
          return onCall(this, args);
        },
    );
  }

  /** The hook's next step may cut the way to the server, so its call returns once the store is idle, or after `lingerMs`. */
  private async ask(call: AnyFunction, args: unknown[]): Promise<void> {
    const { resource, host } = this;
    const callback = typeof args.at(-1) === 'function' ? (args.at(-1) as () => void) : undefined;
    this.state = 'asked';
    this.ownCall ??= callback
      ? () =>
          new Promise(
            (resolve, reject) =>
              void call(...args.slice(0, -1), (error?: Error) =>
                error ? reject(error) : resolve(undefined),
              ),
          )
      : (): unknown => call(...args);
    resource.onPutOff?.(false);
    await host.hooks.excuse(async (leftMs) => {
      // A query that the hook has not awaited reaches the pool a turn later.
      await host.clock.nextTurn();
      // What is left is awaited again before the close itself.
      await this.users.outlastQueue(Math.min(host.work.lingerMs, leftMs / 2));
    });
    resource.onPutOff?.(true);
    callback?.();
  }

  private close(): unknown {
    if (this.state === 'closed') return Promise.allSettled([this.ownClose]);
    // The library may call another of its closers, which must go through.
    this.state = 'closed';
    return this.resource.close ? this.resource.close() : this.ownCall?.();
  }

  /** The time for its users. The rest of the step's budget is for the close. */
  private timeForUsers(budgetMs: number): number {
    const { timeoutMs, closeMs = 0 } = this.resource;
    if (timeoutMs !== undefined) return budgetMs / 2;
    const allMs = Math.max(budgetMs / 2, budgetMs - GOODBYE_MS);
    return this.users.getsAllTime ? allMs : Math.min(allMs, Math.max(SHORT_LINGER_MS, closeMs / 2));
  }

  private untilIdle(budgetMs: number): Promise<string[]> {
    return this.users.untilIdle(() => this.timeForUsers(budgetMs));
  }

  /** For a store that stays open. Its running queries are awaited now, because little time is left at the exit. */
  private async awaitUsers({ budgetMs }: Time): Promise<void> {
    if (this.state === 'open' && this.host.state.ending !== 'close') await this.untilIdle(budgetMs);
  }

  /** The wait for its users, the close, and the cut if need be. */
  private async drain({ signal, budgetMs }: Time): Promise<void> {
    const { resource, host } = this;
    const cut = (): void => this.guard(() => resource.cut?.());
    signal.addEventListener('abort', cut);
    // The step's own timer, which would make it a fault, must not come first.
    const endsAt = host.clock.now() + budgetMs * 0.9;
    const lost = await this.untilIdle(budgetMs);
    if (lost.length > 0) cut();
    const closing = new Promise((resolve) => resolve(this.close())).catch((error: unknown) => {
      if (resource.onlyIfAsked !== true) throw error;
      log.warn(`${resource.name} did not close politely: ${describeError(error).message}`);
    });
    const closesWithin = async (ms: number): Promise<boolean> =>
      (await host.wait(closing, { ms, silent: true })) || signal.aborted;
    const goodbyeMs = Math.min(GOODBYE_MS, budgetMs) / 2;

    if (!resource.uses) {
      // It does not show its work, so a close that hangs may have lost some.
      if (!(await closesWithin(this.capMs))) {
        if (lost.length === 0) lost.push(resource.waitsFor ?? 'its close to end');
        cut();
      }
    } else if (lost.length > 0 || host.state.ending !== 'deploy' || this.users.hasUseFromBoot) {
      // The close of a pool never ends while a connection is held for good, as for LISTEN.
      if (!(await closesWithin(goodbyeMs))) cut();
    } else {
      // It looks idle, which is a guess. Its own close knows better, and is never cut.
      const ms = Math.max(goodbyeMs, Math.min(host.work.lingerMs, endsAt - host.clock.now()));
      if (!(await closesWithin(ms))) host.work.listUnfinished(`the close of ${resource.name}`);
    }
    if (lost.length > 0) throw new Overrun(lost);
  }
}
