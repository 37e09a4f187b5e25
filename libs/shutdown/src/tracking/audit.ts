import type { AuditResult } from '../../../kit/src/contract/journal.js';
import type { Clock } from '../../../kit/src/clock.js';
import { Ledger } from '../engine/ledger.js';
import { namesOf, type Hold, type WorkGroup } from '../engine/work.js';
import type { Provider } from '../nest/container.js';
import type { Patches } from '../../../kit/src/patches.js';
import { countCalls } from './calls.js';
import { asyncMethodsOf } from './methods.js';
import { classNameOf, isWatchable } from './provider-calls.js';
import { watchMethod } from './watch-method.js';

const sorted = (names: Iterable<string>): string[] => [...new Set(names)].sort();

/** Keeps providers' calls in a ledger that nothing awaits, so the app shuts down as it would unwatched. */
export class Audit {
  private readonly ledger: Ledger;
  private readonly calls: WorkGroup;
  private readonly called = new Set<string>();
  private isBooted = false;
  private atHooks?: Set<Hold>;

  constructor(
    private readonly patches: Patches,
    clock: Clock,
  ) {
    this.ledger = new Ledger(clock, { ending: 'deploy', awaitsCallsAsWork: true });
    this.calls = this.ledger.addGroup('provider call');
    patches.onRestore(() => this.ledger.enter('closed'));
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
    this.ledger.endBoot();
  }

  /** A call that runs now and rejects later is taken to have been broken by a hook. */
  beforeHooks(): void {
    const { ledger } = this;
    ledger.assess();
    // A hook is right to abort the wait of a loop.
    this.atHooks = new Set(
      ledger.running().filter((hold) => ledger.allowanceOf(hold).ifLeft === 'fault'),
    );
    this.calls.giveUp();
  }

  /** `unfinished` is what the report names already. */
  result(unfinished: readonly string[]): AuditResult {
    const { ledger, calls } = this;
    ledger.releaseDead();
    const named = new Set(unfinished);
    const running = namesOf(ledger.running()).filter((name) => !named.has(name));
    const broken = namesOf(calls.failed.filter((hold) => this.atHooks?.has(hold)));
    return {
      cut: sorted([...running, ...broken]),
      loops: sorted(namesOf(ledger.running([calls], ({ origin }) => origin === 'boot'))),
      called: sorted(this.called),
    };
  }
}
