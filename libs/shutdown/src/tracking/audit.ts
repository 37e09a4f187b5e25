import type { AuditResult } from '../contract/journal.js';
import type { State } from '../contract/state.js';
import type { Clock } from '../engine/clock.js';
import { Ledger } from '../engine/ledger.js';
import { namesOf, type Hold } from '../engine/work.js';
import type { Provider } from '../nest/container.js';
import type { Patches } from '../support/patches.js';
import { Calls } from './calls.js';
import { asyncMethodsOf } from './methods.js';
import { isWatchable } from './provider-calls.js';
import { wrapOnInstance } from './wrapper.js';

const sorted = (names: Iterable<string>): string[] => [...new Set(names)].sort();

/** Keeps providers' calls in groups that nothing awaits, so the app shuts down as it would unwatched. */
export class Audit {
  private readonly ledger: Ledger;
  private readonly work;
  private readonly loops;
  private readonly calls: Calls;
  private readonly called = new Set<string>();
  private atHooks?: Set<Hold>;

  constructor(
    private readonly state: State,
    private readonly patches: Patches,
    clock: Clock,
  ) {
    this.ledger = new Ledger(clock);
    this.work = this.ledger.addGroup({ mayDie: true });
    this.loops = this.ledger.addGroup();
    this.calls = new Calls({ state, clock }, this.work, { fromBoot: this.loops });
  }

  watch(provider: Provider): void {
    if (!isWatchable(provider)) return;
    for (const key of asyncMethodsOf(provider.prototype)) {
      const name = `${provider.prototype.constructor.name}.${key}`;
      const observe = this.calls.observe(name);
      wrapOnInstance(provider, key, this.patches, (...call) => {
        if (this.state.boot === 'booted' && !this.atHooks) this.called.add(name);
        return observe(...call);
      });
    }
  }

  /** A call that runs now and rejects later is taken to have been broken by a hook. */
  beforeHooks(): void {
    this.atHooks = new Set(this.ledger.running([this.work]));
    this.work.giveUp();
  }

  /** `unfinished` is what the report names already. */
  result(unfinished: readonly string[]): AuditResult {
    const { ledger, work } = this;
    ledger.releaseDead();
    const running = namesOf(ledger.running([work])).filter((name) => !unfinished.includes(name));
    const broken = namesOf(work.failed.filter((hold) => this.atHooks?.has(hold)));
    return {
      cut: sorted([...running, ...broken]),
      loops: sorted(namesOf(ledger.running([this.loops]))),
      called: sorted(this.called),
    };
  }
}
