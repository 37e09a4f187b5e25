import { hookBudget, HOOKS } from '../engine/budget.js';
import type { Drain } from '../engine/drain.js';
import { describeError } from '../engine/report.js';
import type { Runner } from '../engine/runner.js';
import { clock } from '../support/clock.js';
import { log } from '../support/log.js';
import { Patches, type AnyFunction } from '../support/patches.js';
import type { NestChain } from './apps.js';
import { className, type Container, type Provider } from './container.js';

export const HOOK_NAMES = ['onModuleDestroy', 'beforeApplicationShutdown', 'onApplicationShutdown'];
const INIT_HOOKS = ['onModuleInit', 'onApplicationBootstrap'];
export const LIFECYCLE_HOOKS = [...INIT_HOOKS, ...HOOK_NAMES];
/** Servers and transports are closed by now, so a dispose that takes this long is stuck. */
const DISPOSE_CAP_MS = 5_000;

type RunHook = (drain: Pick<Drain, 'name' | 'run' | 'timeoutMs'>) => Promise<void>;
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
 * The `Services` step. Nest itself calls the hooks, so the order is that of the installed
 * version. Meanwhile each is shadowed by a wrapper that runs it once, as a drain of its own.
 */
export class NestHooks {
  isRunning = false;
  haveBegun = false;
  private readonly chains: NestChain[] = [];
  private readonly claimed = new Map<object, Set<string>>();

  constructor(
    private readonly container: Container,
    private readonly runner: Runner,
  ) {}

  addApp(chain: NestChain): void {
    this.chains.push(chain);
  }

  /** Takes a hook out of Nest's chain, because a drain at another priority does its work. */
  claim(instance: object, hook: string): void {
    this.claimed.set(instance, (this.claimed.get(instance) ?? new Set<string>()).add(hook));
  }

  async run(
    budgetMs: number,
    signal: string | undefined,
    beforeDispose: () => void,
  ): Promise<void> {
    const [chain] = this.chains;
    if (!chain) return;
    const endsAt = clock.now() + budgetMs;
    const runHook: RunHook = (drain) =>
      this.runner.runNow({ ...HOOKS, ...drain }, hookBudget(endsAt - clock.now()));

    const patches = new Patches();
    const lazy: Hooks[] = [];
    // Nest skips lazily loaded modules. They depend on the others, so they go first.
    const callLazy = async (hook: string, ...args: [string?]): Promise<void> => {
      for (const hooks of lazy) await hooks[hook]?.(...args);
    };
    this.isRunning = this.haveBegun = true;
    try {
      for (const provider of this.container.providers()) {
        if (provider.requestScoped) continue;
        const hooks = this.shadow(provider, runHook, patches);
        if (provider.isLazy) lazy.unshift(hooks);
      }
      await callLazy('onModuleDestroy');
      await chain.callDestroyHook();
      await callLazy('beforeApplicationShutdown', signal);
      await chain.callBeforeShutdownHook(signal);
      beforeDispose();
      await runHook({
        name: 'NestApplication.dispose',
        timeoutMs: DISPOSE_CAP_MS,
        run: async () => {
          for (const app of this.chains) await app.dispose();
        },
      });
      await callLazy('onApplicationShutdown', signal);
      await chain.callShutdownHook(signal);
    } finally {
      this.isRunning = false;
      patches.restore();
    }
  }

  private shadow(provider: Provider, runHook: RunHook, patches: Patches): Hooks {
    const { instance } = provider;
    const hooks: Hooks = {};
    let target = instance;
    for (const hook of HOOK_NAMES) {
      const original = Reflect.get(instance, hook) as AnyFunction | undefined;
      if (typeof original !== 'function') continue;

      let called = this.claimed.get(instance)?.has(hook) ?? false;
      let result = Promise.resolve();
      const once = (hooks[hook] = (...args: unknown[]): Promise<void> => {
        if (called) return result;
        called = true;
        const name = `${className(provider)}.${hook}`;
        const run = (): unknown => original.apply(instance, args);
        return (result = runHook({
          name,
          run: missedInit(provider) ? () => onlyWarn(name, run) : run,
        }));
      });
      if (patches.set(target, hook, once)) continue;
      target = this.container.standInFor(instance, patches);
      patches.set(target, hook, once);
    }
    return hooks;
  }
}
