import type { AuditResult } from '../../../kit/src/contract/journal.js';
import type { Clock } from '../../../kit/src/clock.js';
import { WorkRegistry } from '../engine/work-registry.js';
import { namesOf, type InFlightEntry, type WorkGroup } from '../engine/work.js';
import type { Provider } from '../nest/container.js';
import type { Patches } from '../../../kit/src/patches.js';
import { countCalls } from './calls.js';
import { asyncMethodsOf } from './methods.js';
import { classNameOf, isWatchable } from './provider-calls.js';
import { watchMethod } from './watch-method.js';

const sorted = (names: Iterable<string>): string[] => [...new Set(names)].sort();

/** Keeps providers' calls in a registry that nothing awaits, so the app shuts down as it would unwatched. */
export class Audit {
  private readonly registry: WorkRegistry;
  private readonly calls: WorkGroup;
  private readonly called = new Set<string>();
  private isBooted = false;
  private atHooks?: Set<InFlightEntry>;

  constructor(
    private readonly patches: Patches,
    clock: Clock,
  ) {
    this.registry = new WorkRegistry(clock, { ending: 'deploy', awaitsCallsAsWork: true });
    this.calls = this.registry.addGroup('provider call');
    patches.onRestore(() => this.registry.enter('closed'));
  }

  watch(provider: Provider): void {
    if (!isWatchable(provider)) return;
    for (const key of asyncMethodsOf(provider.prototype)) {
      const name = `${classNameOf(provider)}.${key}`;
      const count = countCalls(this.calls, provider.instance, name);
      watchMethod(provider, key, this.patches, (...call) => {
        if (this.isBooted && !this.atHooks) this.called.add(name);
        return count(...call);
      });
    }
  }

  endBoot(): void {
    this.isBooted = true;
    this.registry.endBoot();
  }

  /** A call that runs now and rejects later is taken to have been broken by a hook. */
  beforeHooks(): void {
    const { registry } = this;
    registry.assess();
    // A hook is right to abort the wait of a loop.
    this.atHooks = new Set(
      registry.running().filter((entry) => registry.allowanceOf(entry).ifLeft === 'fault'),
    );
    this.calls.giveUp();
  }

  /** `unfinished` is what the report names already. */
  result(unfinished: readonly string[]): AuditResult {
    const { registry, calls } = this;
    registry.endDead();
    const named = new Set(unfinished);
    const running = namesOf(registry.running()).filter((name) => !named.has(name));
    const broken = namesOf(calls.failed.filter((entry) => this.atHooks?.has(entry)));
    return {
      cut: sorted([...running, ...broken]),
      loops: sorted(namesOf(registry.running([calls], ({ origin }) => origin === 'boot'))),
      called: sorted(this.called),
    };
  }
}
