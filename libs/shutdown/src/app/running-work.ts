import { setMaxListeners } from 'node:events';
import { giveUpAfter, sum } from '../engine/budget.js';
import { outcomeOf, type Place, type Time } from '../engine/drain.js';
import { Ledger } from '../engine/ledger.js';
import { GOODBYE_MS, SHORT_LINGER_MS } from '../engine/limits.js';
import { Phase, phaseOf } from '../engine/phase.js';
import { Settling } from '../engine/settling.js';
import { Verdicts, type Entry } from '../engine/verdicts.js';
import { namesOf, type Hold, type Traits, type WorkGroup } from '../engine/work.js';
import type { Works, WorkWait } from '../servers/server.js';
import { collectGarbage } from '../support/garbage.js';
import { log } from '../support/log.js';
import type { Coordinator } from './coordinator.js';
import { describeHeldByCalls, describeHooksUnderWork } from './messages.js';
import { placeOf, type Slot } from './plan.js';

/** All running work, the drains that wait for it, and the one deadline that tells it to give up. */
export class RunningWork implements Works {
  private readonly ledger: Ledger;
  private readonly settling: Settling;
  private readonly verdicts: Verdicts;
  /** Each group's first wait. Until then it may still take new work. */
  private readonly firstWaits = new Map<WorkGroup, Omit<Entry, 'startedAt'>>();
  /** The groups whose own wait is under way. That wait names their work, so that no other does. */
  private readonly claimed = new Set<WorkGroup>();
  private readonly ended: string[] = [];
  private underHooks: string[] = [];
  private cancelDeadline?: () => void;
  /** `@Tracked()` and `track()`. Its signal is the shared one. */
  readonly tracked: WorkGroup;
  /** The provider calls that are awaited only by default. */
  readonly calls: WorkGroup;
  earlyCalls?: WorkGroup;
  readonly outgoing: WorkGroup;
  /** Each counts work that has no hold until the shutdown begins. */
  readonly unheld: (() => number)[] = [];

  constructor(private readonly app: Coordinator) {
    this.ledger = new Ledger(app.clock);
    this.settling = new Settling(this.ledger, app.clock, collectGarbage);
    // A provider's call may fail inside work that handles the error, and is judged itself.
    this.verdicts = new Verdicts(
      app,
      this.settling,
      (hold) => hold.group !== this.calls && this.ledger.classOf(hold) === 'work',
    );
    this.tracked = this.addGroup();
    this.calls = this.addGroup({ mayDie: true, mayAge: true, mayRecur: true });
    this.outgoing = this.addGroup();
    this.outgoing.mayBeEndless = true;
    this.firstWaits.set(this.calls, { name: 'provider methods', priority: Phase.Connections });
    this.awaitIn('work', this.tracked, { name: 'tracked promises' });
    for (const slot of ['work', 'lastWork', 'beforeHooks', 'afterHooks', 'beforeDatabase'] as const)
      this.addFollowUp(slot);
    app.add('keepConnections', {
      name: 'connections',
      quiet: true,
      timesItself: true,
      needsMs: () => 0,
      run: () => this.keepConnections(),
    });
  }

  get lingerMs(): number {
    const { settings, state } = this.app;
    return state.ending === 'deploy'
      ? settings.lingerMs
      : Math.min(settings.lingerMs, SHORT_LINGER_MS);
  }

  /** What still runs, although nothing will wait for it again. */
  get cut(): Hold[] {
    return this.ledger.running().filter(({ standing }) => standing === 'cut');
  }

  addGroup(traits?: Traits): WorkGroup {
    const group = this.ledger.addGroup(traits);
    // Every request and job may listen to it.
    setMaxListeners(0, group.signal);
    if (this.ledger.groups[0]?.isPastDeadline) group.giveUp();
    return group;
  }

  addEarlyCalls(): WorkGroup {
    const group = (this.earlyCalls = this.addGroup({ mayDie: true, mayRecur: true }));
    this.awaitIn('work', group, { name: 'provider methods' });
    return group;
  }

  /** The deadline is fixed from here on, so work that is stuck takes no time from other work. */
  start(deadlineMs: number): void {
    const { clock, settings } = this.app;
    this.ledger.oldBefore = clock.now() - settings.graceMs;
    this.cancelDeadline = clock.after(deadlineMs, () => this.giveUp());
  }

  settle(group: WorkGroup, timeUp?: AbortSignal): Promise<void> {
    return this.settleAll([group], timeUp);
  }

  pending(group: WorkGroup): string[] {
    return namesOf(this.settling.work([group]));
  }

  counts(): ReturnType<Works['counts']> {
    const { ledger, calls, outgoing } = this;
    const count = (...groups: WorkGroup[]): number => namesOf(ledger.running(groups)).length;
    const others = ledger.groups.filter((group) => group !== calls && group !== outgoing);
    const unheld = this.app.run ? 0 : sum(this.unheld.map((countOne) => countOne()));
    return {
      work: count(...others) + unheld,
      providerCalls: count(calls),
      outgoing: count(outgoing),
    };
  }

  startLingering(): void {
    this.settling.lingerMs = this.lingerMs;
    this.settling.startLingering([]);
  }

  listUnfinished(name: string): void {
    this.ended.push(name);
  }

  /** What was ended, or still runs, without being a fault. */
  unfinished(): string[] {
    const running = this.ledger.running(this.groupsOf('afterHooks'));
    const cut = namesOf(this.cut);
    return [...this.ended, ...namesOf(running).filter((name) => !cut.includes(name))];
  }

  /** All that can go back to where it came from. */
  returnable(): Hold['unit'][] {
    return this.ledger.running().flatMap(({ unit }) => (unit.requeue ? unit : []));
  }

  awaitIn(slot: Slot, group: WorkGroup, wait: WorkWait, priority?: number): void {
    const place = placeOf(slot, priority);
    const entry = { name: wait.name, priority: place.priority };
    if (!this.firstWaits.has(group)) this.firstWaits.set(group, entry);
    this.addWait(
      place,
      wait,
      () => [group],
      async (time) => {
        const { clock, results } = this.app;
        const startedAt = clock.now();
        const giveUp = (): void => (group === this.tracked ? this.giveUp() : group.giveUp());
        this.claimed.add(group);
        const isInTime = await this.waitOut(time, giveUp, (signal) => {
          // Only a wait for all groups can tell that work of one name keeps coming back.
          const settled = (): Promise<void> =>
            group.traits.mayRecur && slot === 'work'
              ? this.settling.settleOnce([group], signal)
              : this.settle(group, signal);
          return wait.run?.(settled, { signal, budgetMs: time.budgetMs }) ?? settled();
        }).finally(() => this.claimed.delete(group));
        const isFinal = this.isCapped(place) || time.budgetMs === wait.timeoutMs;
        const isClean = this.verdicts.judge(
          group,
          { ...entry, startedAt },
          isInTime ? 'in time' : isFinal ? 'cut' : 'overdue',
        );
        if (isClean && !wait.quiet)
          results.record(outcomeOf(entry, clock.now() - startedAt, 'done'));
      },
    );
  }

  /** Called as the first hook is about to run. */
  beforeHooks(): void {
    this.cancelDeadline?.();
    this.settling.beforeHooks();
    this.underHooks = namesOf(
      this.ledger.running().filter(({ standing }) => standing === 'overdue'),
    );
  }

  private addWait(
    place: Place,
    wait: WorkWait,
    groups: () => WorkGroup[],
    run: (time: Time) => Promise<void>,
  ): void {
    const pending = (): string[] =>
      namesOf([...this.settling.work(groups()), ...this.settling.lingering(groups())]);
    this.app.runner.add({ ...wait, ...place, isWait: true, timesItself: true, pending, run });
  }

  /** Work starts other work, of any kind, and may do so after the wait for that kind has ended. */
  private addFollowUp(slot: Slot): void {
    const place = placeOf(slot);
    const name = slot === 'afterHooks' ? 'work after the hooks' : 'follow-up work';
    const unclaimed = (): WorkGroup[] =>
      this.groupsOf(slot).filter((group) => !this.claimed.has(group));
    this.addWait(place, { name, quiet: true }, unclaimed, async (time) => {
      const { clock } = this.app;
      const startedAt = clock.now();
      const cancelAdvice = slot === 'afterHooks' ? this.resume() : undefined;
      const isInTime = await this.waitOut(
        time,
        () => this.giveUp(),
        async (signal) => {
          // A listener with `async: true` begins a turn after its event.
          await clock.nextTurn();
          await this.settleAll(this.groupsOf(slot), signal, slot !== 'work');
        },
      );
      cancelAdvice?.();
      const isFinal = place.priority > Phase.Services || this.isCapped(place);
      // Calls beside other work that is cut are likely its own, and no second fault.
      if (isFinal && !isInTime)
        this.calls.mayBeEndless ||= this.settling
          .work(unclaimed())
          .some(({ group }) => group !== this.calls);
      for (const group of unclaimed()) {
        const entry = {
          name: this.firstWaits.get(group)?.name ?? name,
          priority: place.priority,
          startedAt,
        };
        // Beside a source that is still open, the wait may have ended with work left.
        const isOver =
          isInTime && (slot === 'work' || group.isOpen || this.pending(group).length === 0);
        this.verdicts.judge(group, entry, isOver ? 'in time' : isFinal ? 'cut' : 'overdue');
      }
      if (slot !== 'afterHooks') return;
      this.verdicts.judgeOverdue();
      const finished = this.underHooks.length > 0 && this.app.results.isOk;
      if (finished && this.app.hooks.exist) log.warn(describeHooksUnderWork(this.underHooks));
    });
  }

  private groupsOf(slot: Slot): WorkGroup[] {
    const { calls, outgoing } = this;
    const { ending } = this.app.state;
    const { priority } = placeOf(slot);
    return this.ledger.groups.filter((group) => {
      if (group === calls) return slot === 'afterHooks' && ending === 'deploy';
      // After `app.close()` the process goes on, and so does what it has sent out.
      if (group === outgoing) return slot === 'afterHooks' && ending !== 'close';
      return (this.firstWaits.get(group)?.priority ?? Phase.Sockets) <= priority;
    });
  }

  private settleAll(groups: WorkGroup[], timeUp?: AbortSignal, isLast?: boolean): Promise<void> {
    this.settling.lingerMs = this.lingerMs;
    return this.settling.settle(groups, timeUp, isLast);
  }

  /** A timeout that the user has set is final. */
  private isCapped({ priority }: Place): boolean {
    return phaseOf(priority) in this.app.settings.phaseTimeouts;
  }

  /** Tells the work to give up shortly before the time ends. Resolves to whether it ended in time. */
  private async waitOut(
    { budgetMs }: Time,
    giveUp: () => void,
    wait: (timeUp: AbortSignal) => unknown,
  ): Promise<boolean> {
    const timeUp = new AbortController();
    const cancel = this.app.clock.after(giveUpAfter(budgetMs), giveUp);
    // The caller judges what is left.
    const limit = { ms: budgetMs, silent: true } as const;
    const isInTime = await this.app
      .wait(Promise.resolve(wait(timeUp.signal)), limit)
      .finally(cancel);
    if (!isInTime) timeUp.abort();
    return isInTime;
  }

  /** Gives work that overran what the hooks have left. Returns a function that cancels the advice on provider calls. */
  private resume(): () => void {
    for (const hold of this.ledger.running())
      if (hold.standing === 'overdue') hold.standing = 'awaited';
    // The calls may be those of work that a timeout of the user's has cut.
    this.calls.mayBeEndless = this.cut.length > 0;
    // Or they may feed an event stream that was ended. Those began with its handler, which is still running.
    const ofStreams = this.ledger.groups.flatMap(({ holds, traits }) =>
      traits.mayAge ? [...holds].filter(({ unit }) => unit.hasParts && unit.isIgnored) : [],
    );
    const streamsBegan = new Set(ofStreams.map(({ seenAt }) => seenAt));
    for (const hold of this.calls.holds) hold.mayBeEndless ||= streamsBegan.has(hold.seenAt);
    return this.app.clock.after(2 * GOODBYE_MS, () => {
      const isAlone = this.settling
        .work(this.ledger.groups)
        .every(({ group }) => group === this.calls);
      const groups = this.groupsOf('afterHooks').filter((group) => group === this.calls);
      const names = namesOf([...this.settling.work(groups), ...this.settling.lingering(groups)]);
      if (isAlone && names.length > 0) log.info(describeHeldByCalls(names));
    });
  }

  private keepConnections(): void {
    const isNeeded = ({ standing, group }: Hold): unknown =>
      standing === 'overdue' && group.traits.needsConnection;
    if (!this.ledger.running().some(isNeeded)) return;
    this.app.runner.postpone(placeOf('disconnect'), placeOf('lateDisconnect'));
    this.app.runner.postpone(placeOf('dispose'), placeOf('lateDispose'));
  }

  private giveUp(): void {
    // All are marked first, since one group's work may end inside another's abort.
    this.ledger.groups.forEach((group) => (group.isPastDeadline = true));
    this.ledger.groups.forEach((group) => group.giveUp());
  }
}
