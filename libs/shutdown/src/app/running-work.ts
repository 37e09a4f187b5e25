import { setMaxListeners } from 'node:events';
import { sum } from '../engine/budget.js';
import { Ledger } from '../engine/ledger.js';
import { SHORT_LINGER_MS } from '../../../kit/src/limits.js';
import { Settling } from '../engine/settling.js';
import { POLL_MS } from '../../../kit/src/wait.js';
import type { WorkKind } from '../engine/waiting-rules.js';
import { namesOf, type Hold, type WorkGroup } from '../engine/work.js';
import { otherListeners } from '../process/other-listeners.js';
import type { Works, WorkWait } from '../servers/server.js';
import { collector } from '../support/garbage.js';
import type { Coordinator } from './coordinator.js';
import type { Slot } from './plan.js';
import { WorkWaits } from './work-waits.js';

/** All running work, and the one deadline that tells it to give up. */
export class RunningWork implements Works {
  readonly ledger: Ledger;
  readonly settling: Settling;
  readonly waits: WorkWaits;
  /** `@Tracked()` and `track()`. Its signal is the shared one. */
  readonly tracked: WorkGroup;
  readonly providerCalls: WorkGroup;
  readonly outgoing: WorkGroup;
  readonly signalListeners: WorkGroup;
  /** Each counts work that has no hold until the shutdown begins. */
  readonly unheld: (() => number)[] = [];
  /** What `unfinished` calls the work of each store. */
  private readonly storeNames = new Map<WorkGroup, string>();
  private readonly ended: string[] = [];
  private cancelDeadline?: () => void;

  constructor(private readonly app: Coordinator) {
    const circumstances = {
      get ending() {
        return app.state.ending;
      },
      get awaitsCallsAsWork() {
        return app.settings.trackProviders?.afterHooks === false;
      },
    };
    this.ledger = new Ledger(app.clock, circumstances, () => otherListeners.calling !== undefined);
    this.settling = new Settling(this.ledger, app.clock, collector);
    this.tracked = this.addGroup();
    this.providerCalls = this.addGroup('provider call');
    this.outgoing = this.addGroup('outgoing');
    this.signalListeners = this.addGroup('signal listener');
    this.waits = new WorkWaits(app, this);
  }

  get lingerMs(): number {
    const { settings, state } = this.app;
    return state.ending === 'deploy'
      ? settings.lingerMs
      : Math.min(settings.lingerMs, SHORT_LINGER_MS);
  }

  /** What still runs, although nothing will wait for it again. */
  get cut(): Hold[] {
    return this.ledger.running(this.ledger.groups, ({ standing }) => standing === 'cut');
  }

  addGroup(kind?: WorkKind, { needsConnection = false } = {}): WorkGroup {
    const group = this.ledger.addGroup(kind);
    group.needsConnection = needsConnection;
    // Every request and job may listen to it.
    setMaxListeners(0, group.signal);
    if (this.ledger.groups[0]?.isPastDeadline) group.giveUp();
    return group;
  }

  /** The group for the uses of one store. */
  addStore(name: string): WorkGroup {
    const group = this.addGroup('store use');
    this.storeNames.set(group, `a use of ${name}`);
    return group;
  }

  /** The deadline is fixed from here on, so work that is stuck takes no time from other work. */
  start(deadlineMs: number): void {
    const { clock, settings } = this.app;
    this.ledger.beginShutdown(settings.graceMs);
    this.settling.graceEndsAt = clock.now() + settings.graceMs;
    this.cancelDeadline = clock.after(deadlineMs, () => this.giveUp());
  }

  awaitIn(slot: Slot, group: WorkGroup, wait: WorkWait, priority?: number): void {
    this.waits.addForGroup(slot, group, wait, priority);
  }

  /** To be called as a wait begins. */
  prepareWait(): Settling {
    this.ledger.assess();
    this.settling.lingerMs = this.lingerMs;
    return this.settling;
  }

  settle(group: WorkGroup, timeUp?: AbortSignal): Promise<void> {
    return this.prepareWait().settle([group], timeUp);
  }

  /** Resolves when the work that runs now has ended. It does not hold the process. */
  async outlastRunning(): Promise<void> {
    const { ledger } = this;
    const { clock } = this.app;
    // Some sources show their work only as they stop.
    await clock.nextTurn();
    for (const hold of ledger.running(ledger.workGroups))
      while (!ledger.isClosed && hold.standing !== 'cut' && ledger.isStillRunning(hold))
        await new Promise<void>((resolve) => clock.idly(POLL_MS, resolve));
  }

  pending(group: WorkGroup): string[] {
    return namesOf(this.settling.work([group]));
  }

  counts(): ReturnType<Works['counts']> {
    const { ledger, providerCalls, outgoing } = this;
    // Before a signal, nothing says yet how the app will end.
    const isRunning = (hold: Hold): boolean =>
      ledger.allowanceOf(hold, 'deploy').ifLeft !== 'nothing';
    const count = (...groups: WorkGroup[]): number =>
      namesOf(ledger.running(groups, isRunning)).length;
    const areCallsWork = this.app.settings.trackProviders?.afterHooks === false;
    const others = ledger.workGroups.filter(
      (group) => group !== providerCalls && group !== outgoing,
    );
    const unheld = this.app.run ? 0 : sum(this.unheld.map((countOne) => countOne()));
    return {
      work: count(...others) + unheld + (areCallsWork ? count(providerCalls) : 0),
      providerCalls: areCallsWork ? 0 : count(providerCalls),
      outgoing: count(outgoing),
    };
  }

  startLingering(): void {
    this.prepareWait().startLingering([]);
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
    const { ledger, ended } = this;
    const cut = new Set(namesOf(this.cut));
    const running = namesOf(this.left(ledger.workGroups)).filter((name) => !cut.has(name));
    // After `app.close()`, a store that is open goes on serving.
    const stores = this.app.state.ending === 'close' ? [] : [...this.storeNames];
    const inUse = stores.filter(
      ([group, name]) => !ended.includes(name) && this.left([group]).length > 0,
    );
    return [...ended, ...ledger.brokenCalls, ...running, ...inUse.map(([, name]) => name)];
  }

  /** The names of the provider calls that still run. */
  callsLeft(): string[] {
    return namesOf(this.ledger.running([this.providerCalls]));
  }

  /** All that can go back to where it came from. */
  returnable(): Hold['unit'][] {
    const holds = this.ledger.running(
      this.ledger.workGroups,
      ({ unit }) => unit.requeue !== undefined,
    );
    return holds.map(({ unit }) => unit);
  }

  /** Called as the first hook is about to run. */
  beforeHooks(): void {
    this.cancelDeadline?.();
    this.prepareWait().beforeHooks();
    this.waits.beforeHooks();
    this.ledger.enter('hooks');
  }

  giveUp(): void {
    const groups = this.ledger.workGroups;
    // All are marked first, since one group's work may end inside another's abort.
    groups.forEach((group) => (group.isPastDeadline = true));
    groups.forEach((group) => group.giveUp());
  }

  private left(groups: readonly WorkGroup[]): Hold[] {
    return this.ledger.running(groups).filter(({ standing }) => standing !== 'cut');
  }
}
