import type { Resource } from '../contract/built-in.js';
import { Overrun, type Task } from '../engine/drain.js';
import { FLUSH_MS, GOODBYE_MS, SHORT_LINGER_MS } from '../engine/limits.js';
import { describeError } from '../engine/report.js';
import { log } from '../support/log.js';
import type { AnyFunction } from '../support/patches.js';
import { SHUTDOWN_HOOKS } from '../tracking/methods.js';
import type { Coordinator } from './coordinator.js';

const CLOSE_CAPS = { connections: GOODBYE_MS, database: FLUSH_MS };

/** One resource through a shutdown. It is closed once: by the app, at its phase, or at the very end. */
export class ManagedResource {
  private state: 'open' | 'asked' | 'closed' = 'open';
  /** What the app's own close returned, if a drain of its own has called it. */
  private ownClose?: unknown;
  private isBusyBroken = false;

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
    const drain = this.closingDrain(() =>
      this.state === 'closed' ? Promise.allSettled([this.ownClose]) : resource.close?.(),
    );
    const isDue = (): boolean => !resource.onlyIfAsked || this.state === 'asked';
    // Until the hooks are over, one of them may yet ask for the close.
    const mayBeDue = (): boolean =>
      isDue() || (host.hooks.exist && host.state.shutdown !== 'closing');
    host.add(resource.phase, {
      ...drain,
      quiet,
      needsMs: () => (mayBeDue() ? Math.min(this.capMs, FLUSH_MS) : 0),
      run: (time) => isDue() && drain.run(time),
    });
  }

  private get capMs(): number {
    return this.resource.timeoutMs ?? CLOSE_CAPS[this.resource.phase];
  }

  /** The drain for a resource that nobody has closed or asked to close. */
  lastClose(mustStayOpen: boolean): Task | undefined {
    const { resource } = this;
    if (!resource.onlyIfAsked || this.state !== 'open') return undefined;
    return this.closingDrain(() =>
      resource.closeUnasked
        ? resource.closeUnasked(mustStayOpen)
        : mustStayOpen || resource.close?.(),
    );
  }

  /** The hook does nothing but close it, so it counts as asking. */
  private claimHook(target: object, hook: string): void {
    this.host.hooks.claim(target, hook);
    this.state = 'asked';
  }

  private putOff(target: Record<string, AnyFunction>, method: string): void {
    const { host } = this;
    const original = target[method] as AnyFunction;
    const onCall = (self: unknown, args: unknown[]): unknown => {
      if (host.state.shutdown === 'hooks' && this.state !== 'closed') return this.ask(method, args);
      if (!host.run) return original.apply(self, args);
      // A drain of the app's own keeps its place.
      this.state = 'closed';
      return (this.ownClose = original.apply(self, args) as unknown);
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

  /** The hook's next step may cut the way to the server, so what has been sent gets time to land. */
  private async ask(method: string, args: unknown[]): Promise<void> {
    this.state = 'asked';
    const { clock, wait } = this.host;
    const endsAt = clock.now() + SHORT_LINGER_MS;
    const early = new Promise((resolve) => resolve(this.resource.onEarlyClose?.(method, args)));
    // What has not landed by then is awaited again before the close itself.
    await wait(early, { ms: SHORT_LINGER_MS, silent: true }).catch(() => undefined);
    await this.whileBusy(endsAt - clock.now());
    const callback = args.at(-1);
    if (typeof callback === 'function') (callback as () => void)();
  }

  private busy(): string[] {
    let names: string[] = [];
    // Timers call this too, so one that has thrown is not asked again.
    this.guard(() => {
      if (this.isBusyBroken) return;
      this.isBusyBroken = true;
      names = (this.resource.busy?.() ?? []).map(String);
      this.isBusyBroken = false;
    });
    return names;
  }

  /** The caller looks at what is left. */
  private whileBusy(ms: number): Promise<unknown> {
    return this.host.wait(() => this.busy().length === 0, { ms, silent: true });
  }

  /**
   * A connection in use is work. But it may be that of work which has been cut already, and a test
   * may leave a transaction open on purpose.
   */
  private timeForUsers(budgetMs: number): number {
    const { state, work } = this.host;
    if (this.resource.timeoutMs !== undefined) return budgetMs / 2;
    const allMs = Math.max(budgetMs / 2, budgetMs - GOODBYE_MS);
    return state.ending === 'deploy' && work.cut.length === 0
      ? allMs
      : Math.min(allMs, SHORT_LINGER_MS);
  }

  /** The wait for its users, the close, and the cut if need be. */
  private closingDrain(close: () => unknown): Task {
    const { resource, host } = this;
    const cut = (): void => this.guard(() => resource.cut?.());
    const pending = (): string[] =>
      this.busy().length > 0 ? this.busy() : [resource.waitsFor ?? 'its close to end'];
    const closePolitely = async (): Promise<void> => {
      try {
        await close();
      } catch (error) {
        if (!resource.onlyIfAsked) throw error;
        log.warn(`${resource.name} did not close politely: ${describeError(error).message}`);
      }
    };
    return {
      name: resource.name,
      timeoutMs: resource.timeoutMs,
      pending,
      run: async ({ signal, budgetMs }) => {
        signal.addEventListener('abort', cut);
        await this.whileBusy(this.timeForUsers(budgetMs));
        const lost = this.busy();
        if (lost.length > 0) cut();
        // The overrun below records it.
        if (
          !(await host.wait(closePolitely(), { ms: this.capMs, silent: true })) &&
          !signal.aborted
        ) {
          if (lost.length === 0) lost.push(...pending());
          cut();
        }
        if (lost.length > 0) throw new Overrun(lost);
      },
    };
  }
}
