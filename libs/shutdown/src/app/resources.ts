import type { Resource, Use } from '../contract/built-in.js';
import { Overrun, type Task, type Time } from '../engine/drain.js';
import { FLUSH_MS, GOODBYE_MS, SHORT_LINGER_MS } from '../engine/limits.js';
import { describeError } from '../engine/report.js';
import { SHUTDOWN_HOOKS } from '../nest/lifecycle.js';
import { log } from '../support/log.js';
import type { AnyFunction } from '../support/patches.js';
import type { Coordinator } from './coordinator.js';

const CLOSE_CAPS = { connections: GOODBYE_MS, database: FLUSH_MS };
const namesOf = (uses: Iterable<Use>): string[] => Array.from(uses, ({ name }) => name);

/** One resource through a shutdown. It is closed once, by the app or at its phase, or else stays open until the exit. */
export class ManagedResource {
  private state: 'open' | 'asked' | 'closed' = 'open';
  /** Makes the first call of a hook that was put off. */
  private ownCall?: () => unknown;
  /** What the app's own close returned, if that was not put off. */
  private ownClose?: unknown;
  private isBusyBroken = false;
  private lingerEndsAt?: number;
  private isListed = false;

  constructor(
    private readonly resource: Resource,
    private readonly host: Coordinator,
    private readonly guard: (act: () => void) => void,
    quiet = false,
  ) {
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
      if (lost.length > 0) throw new Overrun(lost);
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
    const pending = (): string[] => [...this.busy(), ...namesOf(this.uses())];
    return { name, timeoutMs, pending: () => (pending().length > 0 ? pending() : [waitsFor]) };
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
      // A drain of the app's own keeps its place.
      this.state = 'closed';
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
      await this.outlastWork(Math.min(host.work.lingerMs, leftMs / 2));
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

  /** Timers call this too, so one that has thrown is not asked again. */
  private read<T>(list: () => Iterable<T> | undefined): T[] {
    let items: T[] = [];
    this.guard(() => {
      if (this.isBusyBroken) return;
      this.isBusyBroken = true;
      items = [...(list() ?? [])];
      this.isBusyBroken = false;
    });
    return items;
  }

  private busy(): string[] {
    return this.read(() => this.resource.busy?.()).map(String);
  }

  private uses(): Use[] {
    return this.read(() => this.resource.uses?.()).filter(({ beganAt }) => beganAt !== 'boot');
  }

  /** Waits for the uses that are work now, and for a queue with all that it brings. Resolves to the names of what is left. */
  private async outlastWork(ms: number): Promise<string[]> {
    const { run, settings, wait } = this.host;
    const oldBefore = (run?.startedAt ?? 0) - settings.graceMs;
    const work = new Set<Use>();
    let left: string[] = [];
    let takesNew = true;
    const isOver = (): boolean => {
      const [busy, uses] = [this.busy(), this.uses()];
      if (takesNew) for (const use of uses) if (Number(use.beganAt) >= oldBefore) work.add(use);
      takesNew = busy.length > 0;
      left = [...busy, ...namesOf(uses.filter((use) => work.has(use)))];
      return left.length === 0;
    };
    await wait(isOver, { ms, silent: true });
    return left;
  }

  /**
   * A connection in use is work. But it may be that of work which has been cut already, and a test
   * may leave a transaction open on purpose.
   */
  private timeForUsers(budgetMs: number): number {
    const { state, work } = this.host;
    const { timeoutMs, closeMs = 0 } = this.resource;
    if (timeoutMs !== undefined) return budgetMs / 2;
    const allMs = Math.max(budgetMs / 2, budgetMs - GOODBYE_MS);
    return state.ending === 'deploy' && work.cut.length === 0
      ? allMs
      : Math.min(allMs, Math.max(SHORT_LINGER_MS, closeMs / 2));
  }

  /** Resolves to the work that is left. What is old, or keeps coming, may be endless. */
  private async untilIdle(budgetMs: number): Promise<string[]> {
    const { clock, wait, work } = this.host;
    const endsAt = clock.now() + this.timeForUsers(budgetMs);
    // The next statement of a sequence takes its connection a turn after the last has returned it.
    const isIdle = async (): Promise<boolean> => (
      await clock.nextTurn(),
      this.busy().length + this.uses().length === 0
    );
    if (!this.resource.busy && !this.resource.uses) return [];
    if (await isIdle()) return [];
    const lost = await this.outlastWork(endsAt - clock.now());
    const lingerEndsAt = Math.min(endsAt, (this.lingerEndsAt ??= clock.now() + work.lingerMs));
    while (lost.length === 0 && !(await isIdle())) {
      if (
        await wait(() => this.busy().length + this.uses().length === 0, {
          ms: lingerEndsAt - clock.now(),
          silent: true,
        })
      )
        continue;
      if (!this.isListed) work.listUnfinished(`a use of ${this.resource.name}`);
      this.isListed = true;
      break;
    }
    return lost;
  }

  /** For a store that stays open. In a deploy this gives its users the time of its phase, of which the end has little. */
  private async awaitUsers({ budgetMs }: Time): Promise<void> {
    if (this.state === 'open' && this.host.state.ending !== 'close') await this.untilIdle(budgetMs);
  }

  /** The wait for its users, the close, and the cut if need be. */
  private async drain({ signal, budgetMs }: Time): Promise<void> {
    const { resource, host } = this;
    const cut = (): void => this.guard(() => resource.cut?.());
    signal.addEventListener('abort', cut);
    const lost = await this.untilIdle(budgetMs);
    if (lost.length > 0) cut();
    // Only a store that shows its work can be known to lose nothing.
    const isSafe = resource.uses !== undefined;
    const closing = new Promise((resolve) => resolve(this.close())).catch((error: unknown) => {
      if (resource.onlyIfAsked !== true) throw error;
      log.warn(`${resource.name} did not close politely: ${describeError(error).message}`);
    });
    const ms = isSafe ? Math.min(GOODBYE_MS, budgetMs) / 2 : this.capMs;
    // The overrun below records it.
    if (!(await host.wait(closing, { ms, silent: true })) && !signal.aborted) {
      if (lost.length === 0 && !isSafe) lost.push(resource.waitsFor ?? 'its close to end');
      cut();
    }
    if (lost.length > 0) throw new Overrun(lost);
  }
}
