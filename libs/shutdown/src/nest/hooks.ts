import type { ModulesContainer } from '@nestjs/core';
import { hookBudget, HOOKS as PLACE } from '../engine/budget.js';
import type { Drain } from '../engine/drain.js';
import type { Runner } from '../engine/runner.js';
import type { NestChain } from './apps.js';
import { Patches, type AnyFunction } from '../support/patches.js';
import { className, listProviders, type Provider } from './providers.js';
import { clock } from '../support/clock.js';

const HOOKS = ['onModuleDestroy', 'beforeApplicationShutdown', 'onApplicationShutdown'] as const;
/** Servers and transports are closed by now, so a dispose that takes this long is stuck. */
const DISPOSE_CAP_MS = 5_000;

type RunHook = (drain: Pick<Drain, 'name' | 'run' | 'timeoutMs'>) => Promise<void>;

/**
 * The `Services` step. Nest itself calls the hooks, so the order is that of the installed
 * version; meanwhile each is shadowed by a wrapper that runs it once, as a drain of its own.
 */
export class NestHooks {
  private readonly chains: NestChain[] = [];
  private readonly claimed = new Map<object, Set<string>>();

  constructor(
    private readonly modules: ModulesContainer,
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
      this.runner.runNow({ ...PLACE, ...drain }, hookBudget(endsAt - clock.now()));

    const patches = new Patches();
    try {
      for (const provider of listProviders(this.modules)) {
        if (!provider.requestScoped) this.shadow(provider, runHook, patches);
      }
      await chain.callDestroyHook();
      await chain.callBeforeShutdownHook(signal);
      beforeDispose();
      await runHook({
        name: 'NestApplication.dispose',
        timeoutMs: DISPOSE_CAP_MS,
        run: async () => {
          for (const app of this.chains) await app.dispose();
        },
      });
      await chain.callShutdownHook(signal);
    } finally {
      patches.restore();
    }
  }

  private shadow(provider: Provider, runHook: RunHook, patches: Patches): void {
    const { instance } = provider;
    let target = instance;
    for (const hook of HOOKS) {
      const original = Reflect.get(instance, hook) as AnyFunction | undefined;
      if (typeof original !== 'function') continue;

      let called = this.claimed.get(instance)?.has(hook) ?? false;
      let result = Promise.resolve();
      const once = (...args: unknown[]): Promise<void> => {
        if (called) return result;
        called = true;
        const name = `${className(provider)}.${hook}`;
        return (result = runHook({ name, run: (): unknown => original.apply(instance, args) }));
      };
      if (patches.set(target, hook, once)) continue;
      target = this.standIn(instance, patches);
      patches.set(target, hook, once);
    }
  }

  /** A frozen value cannot be shadowed, so Nest is handed an object that inherits from it. */
  private standIn(frozen: object, patches: Patches): object {
    const standIn = Object.create(frozen) as object;
    for (const { providers } of this.modules.values()) {
      for (const wrapper of providers.values()) {
        if (wrapper.instance === frozen) patches.set(wrapper, 'instance', standIn);
      }
    }
    return standIn;
  }
}
