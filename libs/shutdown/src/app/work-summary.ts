import { sum } from '../engine/budget.js';
import { namesOf, type InFlightEntry, type Unit, type WorkGroup } from '../engine/work.js';
import type { AppState } from './app-state.js';
import type { RunningWork } from './running-work.js';

/** Says what is running and what was left unfinished, for the probes, the report and the log. */
export class WorkSummary {
  private readonly counters: (() => number)[] = [];
  /** What `unfinished` calls the work of each store. */
  private readonly storeNames = new Map<WorkGroup, string>();
  private readonly ended: string[] = [];

  constructor(
    private readonly work: RunningWork,
    private readonly state: AppState,
  ) {}

  /** What still runs, although nothing will wait for it again. */
  get cut(): InFlightEntry[] {
    const { registry } = this.work;
    return registry.running(registry.groups, ({ waitState }) => waitState === 'cut');
  }

  /** For a source whose work has no entries until the shutdown begins. */
  addCounter(count: () => number): void {
    this.counters.push(count);
  }

  /** Returns the group for the uses of one store. */
  addStore(name: string): WorkGroup {
    const group = this.work.addGroup('store use');
    this.storeNames.set(group, `a use of ${name}`);
    return group;
  }

  counts(): Record<'work' | 'providerCalls' | 'outgoing', number> {
    const { registry, providerCalls, outgoing } = this.work;
    const { settings, isStopping } = this.state;
    const count = (...groups: WorkGroup[]): number => namesOf(registry.running(groups)).length;
    const areCallsWork = settings.trackProviders?.afterHooks === false;
    const others = registry.workGroups.filter(
      (group) => group !== providerCalls && group !== outgoing,
    );
    const withoutEntry = isStopping ? 0 : sum(this.counters.map((countOne) => countOne()));
    return {
      work: count(...others) + withoutEntry + (areCallsWork ? count(providerCalls) : 0),
      providerCalls: areCallsWork ? 0 : count(providerCalls),
      outgoing: count(outgoing),
    };
  }

  listUnfinished(name: string): void {
    this.ended.push(name);
  }

  /** Lists a store that is still in use, once, since its close is about to end that use. */
  listIfInUse(store: WorkGroup): void {
    const name = this.storeNames.get(store) as string;
    if (!this.ended.includes(name) && this.left([store]).length > 0) this.ended.push(name);
  }

  /** What was ended, was broken by a hook or still runs, without being a fault. */
  unfinished(): string[] {
    const { ended } = this;
    const { registry } = this.work;
    const cut = new Set(namesOf(this.cut));
    const running = namesOf(this.left(registry.workGroups)).filter((name) => !cut.has(name));
    // After `app.close()`, a store that is open goes on serving.
    const stores = this.state.endsProcess ? [...this.storeNames] : [];
    const inUse = stores.filter(
      ([group, name]) => !ended.includes(name) && this.left([group]).length > 0,
    );
    return [...ended, ...registry.brokenCalls, ...running, ...inUse.map(([, name]) => name)];
  }

  /** The names of the provider calls that still run. */
  callsLeft(): string[] {
    return namesOf(this.work.registry.running([this.work.providerCalls]));
  }

  /** All running work that can go back to where it came from. */
  returnable(): Unit[] {
    const { registry } = this.work;
    return registry
      .running(registry.workGroups, ({ unit }) => unit.requeue !== undefined)
      .map(({ unit }) => unit);
  }

  private left(groups: readonly WorkGroup[]): InFlightEntry[] {
    return this.work.registry.running(groups).filter(({ waitState }) => waitState !== 'cut');
  }
}
