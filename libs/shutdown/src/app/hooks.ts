import type { ServerSlot } from '../servers/slots.js';
import { hookBudget } from '../engine/budget.js';
import type { Place, Task } from '../engine/drain.js';
import { GOODBYE_MS, RESERVE_MS } from '../../../kit/src/limits.js';
import { describeError } from '../../../kit/src/contract/report.js';
import type { NestChain } from '../nest/apps.js';
import { className, type Container, type Provider } from '../nest/container.js';
import { INIT_HOOKS, SHUTDOWN_HOOKS } from '../nest/lifecycle.js';
import { log } from '../../../kit/src/log.js';
import { Patches, type AnyFunction } from '../../../kit/src/patches.js';
import { describeSlowHook } from './messages.js';
import { placeOf, type Slot } from './plan.js';
import type { RunningWork } from './running-work.js';
import type { Basics } from './steps.js';

const [DESTROY, BEFORE, LAST] = SHUTDOWN_HOOKS as [string, string, string];

/** A hook that takes this long may be waiting for a balancer. */
const SLOW_HOOK_MS = 2_500;
/** Servers and transports have closed before Nest's dispose, so one that takes longer than this is stuck. */
const DISPOSE_MS = 5_000;

interface Needs extends Basics {
  readonly container: Container;
  readonly work: RunningWork;
  /** Whether Nest's dispose runs hooks of the app's own, as Fastify's `onClose`. */
  readonly hasDisposeHooks: () => boolean;
  /** Is called just before the first `onModuleDestroy`. */
  readonly beforeFirstHook: () => void;
}

type Hooks = Partial<Record<string, (signal?: string) => Promise<void>>>;

/** Nest calls no init hook in a lazily loaded module, so what its shutdown hooks close may never have opened. */
function missedInit({ isLazy, instance }: Provider): boolean {
  return isLazy && INIT_HOOKS.some((hook) => hook in instance);
}

async function onlyWarn(name: string, hook: () => unknown): Promise<void> {
  try {
    await hook();
  } catch (error) {
    log.warn(
      `${name} failed, in a lazily loaded module whose init hooks Nest never ran: ${describeError(error).message}`,
    );
  }
}

/**
 * Nest's shutdown hooks and its dispose. Nest itself calls the hooks, so the order is that of the
 * installed version. Meanwhile each is shadowed by a wrapper that runs it once, as a drain of its own.
 */
export class NestHooks {
  /** Which of the three the app has. */
  private readonly found = new Set<string>();
  private readonly chains: NestChain[] = [];
  private readonly claimed = new Map<object, Set<string>>();
  private readonly patches = new Patches();
  /** Nest skips lazily loaded modules. They depend on the others, so they go first. */
  private readonly lazy: Hooks[] = [];
  private ownWaitsMs = 0;
  private step = { place: placeOf('firstHooks'), endsAt: 0 };

  constructor(private readonly app: Needs) {
    this.addStep('firstHooks', { name: 'Nest hooks' }, [DESTROY, BEFORE], () => this.runFirst());
    this.addStep('lastHooks', { name: 'Nest hooks' }, [LAST], () => this.runLast());
    const { hasDisposeHooks } = app;
    app.steps.add('dispose', {
      name: 'NestApplication.dispose',
      get timeoutMs() {
        return hasDisposeHooks() ? undefined : DISPOSE_MS;
      },
      needsMs: () => (hasDisposeHooks() ? RESERVE_MS : GOODBYE_MS),
      run: async () => {
        // The servers' drains of this step prepare for the dispose as they start.
        await Promise.resolve();
        for (const chain of this.chains) await chain.dispose();
      },
    });
  }

  get exist(): boolean {
    return this.found.size > 0;
  }

  addApp(chain: NestChain): void {
    this.chains.push(chain);
  }

  note({ instance }: Provider): void {
    for (const hook of SHUTDOWN_HOOKS)
      if (!this.found.has(hook) && Reflect.has(instance, hook)) this.found.add(hook);
  }

  /** Takes a hook out of Nest's chain, because a drain at another priority does its work. */
  claim(instance: object, hook: string): void {
    this.claimed.set(instance, (this.claimed.get(instance) ?? new Set<string>()).add(hook));
  }

  /** Runs a wait of ours inside a hook, with the time that hooks have left. That time does not count as the hook's. */
  async waitInsideHook(wait: (leftMs: number) => Promise<void>): Promise<void> {
    const { clock } = this.app;
    const startedAt = clock.now();
    await wait(this.step.endsAt - startedAt);
    this.ownWaitsMs += clock.now() - startedAt;
  }

  runEarly(slot: ServerSlot, providers: readonly Provider[]): boolean {
    const owners = providers.filter(
      ({ instance, requestScoped }) =>
        !requestScoped && (DESTROY in instance || BEFORE in instance),
    );
    if (owners.length === 0) return false;
    this.addStep(slot, { name: 'gateway hooks' }, [DESTROY, BEFORE], async () => {
      this.app.state.shutdown = 'hooks';
      for (const hook of [DESTROY, BEFORE]) {
        for (const provider of owners) {
          await this.once(provider, hook)?.(...(hook === BEFORE ? [this.app.state.signal] : []));
          this.claim(provider.instance, hook);
        }
      }
      this.app.state.shutdown = 'draining';
    });
    return true;
  }

  private addStep(
    slot: Slot,
    task: Pick<Task, 'name'>,
    hooks: string[],
    run: () => Promise<void>,
  ): void {
    this.app.steps.add(slot, {
      ...task,
      timesItself: true,
      needsMs: () => (hooks.some((hook) => this.found.has(hook)) ? RESERVE_MS : 0),
      run: ({ budgetMs }) => {
        this.step = { place: placeOf(slot), endsAt: this.app.clock.now() + budgetMs };
        return run();
      },
    });
  }

  private async runFirst(): Promise<void> {
    const { app, lazy } = this;
    const [chain] = this.chains;
    app.beforeFirstHook();
    app.state.shutdown = 'hooks';
    for (const provider of app.container.providers())
      if (!provider.requestScoped) this.shadow(provider);
    for (const hooks of lazy) await hooks[DESTROY]?.();
    await chain?.callDestroyHook();
    for (const hooks of lazy) await hooks[BEFORE]?.(app.state.signal);
    await chain?.callBeforeShutdownHook(app.state.signal);
  }

  private async runLast(): Promise<void> {
    const { app } = this;
    try {
      for (const hooks of this.lazy) await hooks[LAST]?.(app.state.signal);
      await this.chains[0]?.callShutdownHook(app.state.signal);
    } finally {
      this.patches.restore();
      app.state.shutdown = 'closing';
      // It is now known which stores the hooks have asked to close.
      app.steps.runner.replan();
    }
  }

  private shadow(provider: Provider): void {
    const hooks: Hooks = {};
    let target = provider.instance;
    for (const hook of SHUTDOWN_HOOKS) {
      const once = this.once(provider, hook);
      if (!once) continue;
      hooks[hook] = once;
      if (this.patches.replace(target, hook, once)) continue;
      target = this.app.container.standInFor(provider.instance, this.patches);
      this.patches.replace(target, hook, once);
    }
    if (provider.isLazy) this.lazy.unshift(hooks);
  }

  /** Returns a function that runs the hook at its first call, unless it is claimed. */
  private once(provider: Provider, hook: string): Hooks[string] {
    const { instance } = provider;
    const original = Reflect.get(instance, hook) as AnyFunction | undefined;
    if (typeof original !== 'function') return undefined;
    let isCalled = this.claimed.get(instance)?.has(hook) ?? false;
    let result = Promise.resolve();
    return (...args: unknown[]) => {
      if (isCalled) return result;
      isCalled = true;
      const name = `${className(provider)}.${hook}`;
      const run = (): unknown =>
        this.app.work.registry.callHook((): unknown => original.apply(instance, args));
      const task = { name, run: missedInit(provider) ? () => onlyWarn(name, run) : run };
      result = this.runHook({ ...task, ...this.step.place }, hook);
      return result;
    };
  }

  private async runHook(drain: Task & Place, hook: string): Promise<void> {
    const { clock, steps, state } = this.app;
    const startedAt = clock.now();
    const ownWaitsMs = this.ownWaitsMs;
    const { status } = await steps.runner.runNow(drain, hookBudget(this.step.endsAt - startedAt));
    const tookMs = clock.now() - startedAt - (this.ownWaitsMs - ownWaitsMs);
    // On stock Nest, the port is still open for these two. A hook that was cut needs more time, which a delay would take.
    if (status === 'done' && state.delayMs !== undefined && hook !== LAST && tookMs >= SLOW_HOOK_MS)
      log.warn(describeSlowHook(drain.name, tookMs));
  }
}
