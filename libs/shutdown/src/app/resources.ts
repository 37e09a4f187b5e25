import type { Resource } from '../contract/built-in.js';
import { Overrun, Turn, type Drain } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { describeError } from '../engine/report.js';
import { HOOK_NAMES, type NestHooks } from '../nest/hooks.js';
import { clock, CLOSE_CAP_MS, sleep, within } from '../support/clock.js';
import { log } from '../support/log.js';
import type { AnyFunction, Patches } from '../support/patches.js';

const PLACES = {
  connections: { priority: Phase.Connections, turn: Turn.BuiltIn, timeoutMs: CLOSE_CAP_MS },
  // After the app's own drains of that priority, which may still write.
  database: { priority: Phase.Database, turn: Turn.Last, timeoutMs: 4_000 },
};
const EARLY_CLOSE_CAP_MS = 2_000;
const BUSY_CHECK_EVERY_MS = 10;

interface Host {
  readonly hooks: NestHooks;
  readonly patches: Patches;
  readonly isStopping: boolean;
  add(drain: Drain): void;
}

/** One resource through a shutdown. It is closed once: by the app, at its phase, or at the very end. */
export class ManagedResource {
  private state: 'open' | 'asked' | 'closed' = 'open';
  /** What the app's own close returned, if a drain of its own has called it. */
  private ownClose?: unknown;
  private isBusyBroken = false;

  constructor(
    private readonly resource: Resource,
    private readonly host: Host,
    private readonly guard: (act: () => void) => void,
    quiet = false,
  ) {
    for (const [target, method] of resource.replaces ?? []) {
      if (HOOK_NAMES.includes(method)) this.claimHook(target, method);
      else this.putOff(target as Record<string, AnyFunction>, method);
    }
    const drain = this.closingDrain(() =>
      this.state === 'closed' ? Promise.allSettled([this.ownClose]) : resource.close?.(),
    );
    const isDue = (): boolean => !resource.onlyIfAsked || this.state === 'asked';
    host.add({ ...drain, quiet, run: (time) => isDue() && drain.run(time) });
  }

  /** The drain for a resource that nobody has closed or asked to close. */
  lastClose(mustStayOpen: boolean): Drain | undefined {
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
      if (host.hooks.isRunning && this.state !== 'closed') return this.ask(method, args);
      if (!host.isStopping) return original.apply(self, args);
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
    const endsAt = clock.now() + EARLY_CLOSE_CAP_MS;
    const early = new Promise((resolve) => resolve(this.resource.onEarlyClose?.(method, args)));
    await within(EARLY_CLOSE_CAP_MS, early).catch(() => undefined);
    await this.whileBusy(endsAt);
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

  private async whileBusy(endsAt: number): Promise<void> {
    while (this.busy().length > 0 && clock.now() < endsAt) await sleep(BUSY_CHECK_EVERY_MS);
  }

  /** A bounded wait for its users, the close, and the cut if need be. */
  private closingDrain(close: () => unknown): Drain {
    const { resource } = this;
    const place = PLACES[resource.phase];
    const cut = (): void => this.guard(() => resource.cut?.());
    return {
      ...place,
      name: resource.name,
      timeoutMs: resource.timeoutMs ?? place.timeoutMs,
      pending: () =>
        this.busy().length > 0 ? this.busy() : [resource.waitsFor ?? 'its close to end'],
      run: async ({ signal, budgetMs }) => {
        signal.addEventListener('abort', cut);
        await this.whileBusy(clock.now() + budgetMs / 2);
        const abandoned = this.busy();
        if (abandoned.length > 0) cut();
        try {
          await close();
        } catch (error) {
          if (!resource.onlyIfAsked) throw error;
          log.warn(`${resource.name} did not close politely: ${describeError(error).message}`);
        }
        if (abandoned.length > 0) throw new Overrun(abandoned);
      },
    };
  }
}
