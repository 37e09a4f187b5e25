import { giveUpAfter } from '../engine/budget.js';
import { outcomeOf, type Place, type Time } from '../engine/drain.js';
import { Phase, phaseOf } from '../../../kit/src/contract/phase.js';
import { WaitReporter, type ReportLine } from '../engine/wait-reporter.js';
import { canComeBack } from '../engine/waiting-rules.js';
import { namesOf, type InFlightEntry, type WorkGroup } from '../engine/work.js';
import type { WorkWait } from '../servers/server.js';
import { log } from '../../../kit/src/log.js';
import { describeHeldByCalls, describeHooksUnderWork } from './messages.js';
import { placeOf, type Slot } from './plan.js';
import type { RunningWork } from './running-work.js';
import type { Basics } from './steps.js';

/** A deploy that provider calls have held for this long says how to exclude them. */
const ADVISE_AFTER_MS = 2_000;
const PROVIDER_METHODS = 'provider methods';

/** The drains that wait for running work, and the lines of the report that they leave. */
export class WorkWaits {
  private readonly reporter: WaitReporter;
  /** Each group's first wait. Until then it may still take new work. */
  private readonly firstWaits = new Map<WorkGroup, Omit<ReportLine, 'startedAt'>>();
  /** The groups whose own wait is under way. That wait names their work, so that no other does. */
  private readonly claimed = new Set<WorkGroup>();
  /** The work that had overrun when the first hook began. */
  private underHooks: string[] = [];
  /** Set once work that overran has had its last chance. */
  private hasJudgedAll = false;

  constructor(
    private readonly app: Basics,
    private readonly work: RunningWork,
  ) {
    this.reporter = new WaitReporter(
      { clock: app.clock, results: app.steps.results },
      work.waiter,
      (failed) => {
        // By default a provider's call may fail inside work that handles the error, and is judged itself.
        const { beforeHooks, ifLeft } = work.registry.allowanceOf(failed);
        return beforeHooks === 'all' && ifLeft === 'fault';
      },
    );
    this.firstWaits.set(work.providerCalls, { name: PROVIDER_METHODS, priority: Phase.Cluster });
    this.firstWaits.set(work.outgoing, { name: 'outgoing work', priority: Phase.Cluster });
    this.add('work', work.tracked, { name: 'tracked promises' });
    for (const slot of ['work', 'lastWork', 'beforeHooks', 'beforeDatabase'] as const)
      this.addForAll(slot, 'follow-up work', (time) =>
        this.awaitAll(slot, time, this.isFinal(slot)),
      );
    this.addForAll('youngCalls', PROVIDER_METHODS, (time) => this.awaitYoungCalls(time));
    for (const slot of ['afterHooks', 'beforeConnections'] as const)
      this.addForAll(slot, 'work after the hooks', (time) => this.awaitAfterHooks(slot, time));
    app.steps.add('keepConnections', {
      name: 'connections',
      quiet: true,
      timesItself: true,
      needsMs: () => 0,
      run: () => this.keepConnections(),
    });
  }

  /** For `trackProviders: true`. */
  awaitCallsAsWork(): void {
    this.firstWaits.delete(this.work.providerCalls);
    this.add('work', this.work.providerCalls, { name: PROVIDER_METHODS });
  }

  add(slot: Slot, group: WorkGroup, wait: WorkWait, priority?: number): void {
    const { app, work } = this;
    const place = placeOf(slot, priority);
    const line = { name: wait.name, priority: place.priority };
    if (!this.firstWaits.has(group)) this.firstWaits.set(group, line);
    const giveUp = (): void => (group === work.tracked ? work.giveUp() : group.giveUp());
    // Only a wait for all groups can tell that work of one name keeps coming back.
    const settle = (timeUp: AbortSignal): Promise<void> =>
      canComeBack(group.kind) && slot === 'work'
        ? work.prepareWait().waitForCurrent([group], timeUp)
        : work.waitFor(group, timeUp);

    const run = async ({ budgetMs }: Time): Promise<void> => {
      const startedAt = app.clock.now();
      this.claimed.add(group);
      const isInTime = await this.waitOut(budgetMs, giveUp, (signal) => {
        const settled = (): Promise<void> => settle(signal);
        return wait.run?.(settled, { signal, budgetMs }) ?? settled();
      }).finally(() => this.claimed.delete(group));
      const isFinal = this.isCapped(place) || budgetMs === wait.timeoutMs;
      const left = isInTime ? 'in time' : isFinal ? 'cut' : 'overdue';
      const cap = budgetMs === wait.timeoutMs ? 'timeoutMs' : undefined;
      if (this.reporter.judge(group, { ...line, startedAt, cap }, left) && !wait.quiet)
        app.steps.results.record(outcomeOf(line, app.clock.now() - startedAt, 'done'));
    };
    const pending = (): string[] => this.pending([group]);
    app.steps.runner.add({ ...wait, ...place, isWait: true, timesItself: true, pending, run });
  }

  /** Is called as the first hook is about to run, if the app has any. */
  beforeHooks(): void {
    this.underHooks = namesOf(this.overdue());
  }

  /** Work starts other work, of any kind, and may do so after the wait for that kind has ended. */
  private addForAll(slot: Slot, name: string, run: (time: Time) => Promise<void>): void {
    const pending = (): string[] =>
      slot === 'youngCalls'
        ? namesOf(this.work.waiter.young([this.work.providerCalls]))
        : this.pending(this.unclaimed(slot));
    this.app.steps.add(slot, { name, quiet: true, isWait: true, timesItself: true, pending, run });
  }

  private async awaitAll(slot: Slot, { budgetMs }: Time, isFinal: boolean): Promise<void> {
    const { app, work } = this;
    const startedAt = app.clock.now();
    const settle = async (timeUp: AbortSignal): Promise<void> => {
      // A listener with `async: true` begins a turn after its event.
      await app.clock.nextTurn();
      if (slot === 'afterHooks') work.registry.enter('after the hooks');
      await work.prepareWait().waitFor(this.groupsOf(slot), timeUp, slot !== 'work');
    };
    const isInTime = await this.waitOut(budgetMs, () => work.giveUp(), settle);

    const judge = (group: WorkGroup): void => {
      const name = this.firstWaits.get(group)?.name ?? 'follow-up work';
      // Beside a source that is still open, the wait may have ended with work left.
      const isOver =
        isInTime && (slot === 'work' || group.acceptsNewWork || work.pending(group).length === 0);
      const left = isOver ? 'in time' : isFinal ? 'cut' : 'overdue';
      this.reporter.judge(group, { name, priority: placeOf(slot).priority, startedAt }, left);
    };
    // Provider calls come last. Beside other work that is cut they are likely its own, and no second fault.
    const groups = this.unclaimed(slot);
    groups.filter((group) => group !== work.providerCalls).forEach(judge);
    if (!groups.includes(work.providerCalls)) return;
    work.registry.assess();
    judge(work.providerCalls);
  }

  /** The first of the two waits for provider calls. It is no fault if one is left. */
  private async awaitYoungCalls(time: Time): Promise<void> {
    const { app, work } = this;
    const waiter = work.prepareWait();
    const calls = waiter.young([work.providerCalls]);
    if (calls.length === 0) return;
    const endsAt = app.clock.now() + time.budgetMs;
    await this.waitOut(
      time.budgetMs,
      () => undefined,
      (timeUp) => waiter.waitWhileYoung(calls, timeUp),
    );
    // The calls may have emitted events, or begun tracked work.
    const budgetMs = Math.max(0, endsAt - app.clock.now());
    await this.awaitAll('youngCalls', { ...time, budgetMs }, this.isFinal('youngCalls'));
  }

  /**
   * Gives provider calls, outgoing work and work that overran what the hooks have left. The app's
   * drains at `Cluster` may start more of that, or end it, so the wait is repeated after those.
   */
  private async awaitAfterHooks(slot: Slot, time: Time): Promise<void> {
    const { app, work } = this;
    if (this.hasJudgedAll) return;
    const isLast = !app.steps.runner.plan.some(({ priority }) => priority < Phase.Connections);
    work.registry.resumeOverdue();
    const cancelAdvice = app.clock.after(ADVISE_AFTER_MS, () => this.adviseOnCalls());
    await this.awaitAll(slot, time, isLast || this.isCapped(placeOf(slot)));
    cancelAdvice();
    if (!isLast) return;
    this.hasJudgedAll = true;
    this.reporter.judgeOverdue();
    if (this.underHooks.length > 0 && app.steps.results.isOk)
      log.warn(describeHooksUnderWork(this.underHooks));
  }

  private adviseOnCalls(): void {
    const { waiter, registry, providerCalls } = this.work;
    const isAlone = waiter.work(registry.workGroups).every(({ group }) => group === providerCalls);
    const names = this.pending([providerCalls]);
    if (isAlone && names.length > 0) log.info(describeHeldByCalls(names, this.app.state.settings));
  }

  private pending(groups: readonly WorkGroup[]): string[] {
    const { waiter } = this.work;
    return namesOf([...waiter.work(groups), ...waiter.lingering(groups)]);
  }

  /** The groups that have had their own first wait by this slot. */
  private groupsOf(slot: Slot): WorkGroup[] {
    const { priority } = placeOf(slot);
    return this.work.registry.workGroups.filter((group) => {
      const first = this.firstWaits.get(group)?.priority ?? Phase.Sockets;
      // What is awaited only after the hooks is not awaited again once the connections have closed.
      return first <= priority && (first < Phase.Cluster || slot !== 'beforeDatabase');
    });
  }

  private unclaimed(slot: Slot): WorkGroup[] {
    return this.groupsOf(slot).filter((group) => !this.claimed.has(group));
  }

  private overdue(): InFlightEntry[] {
    const { registry } = this.work;
    return registry.running(registry.workGroups, ({ waitState }) => waitState === 'overdue');
  }

  private isFinal(slot: Slot): boolean {
    return slot === 'beforeDatabase' || this.isCapped(placeOf(slot));
  }

  /** A timeout that the user has set is final. */
  private isCapped({ priority }: Place): boolean {
    return phaseOf(priority) in this.app.state.settings.phaseTimeouts;
  }

  /** Tells the work to give up shortly before the time ends. Resolves to whether it ended in time. */
  private async waitOut(
    budgetMs: number,
    giveUp: () => void,
    wait: (timeUp: AbortSignal) => unknown,
  ): Promise<boolean> {
    const timeUp = new AbortController();
    const cancel = this.app.clock.after(giveUpAfter(budgetMs), giveUp);
    // The caller judges what is left.
    const limit = { ms: budgetMs, silent: true } as const;
    const isInTime = await this.app.steps
      .wait(Promise.resolve(wait(timeUp.signal)), limit)
      .finally(cancel);
    if (!isInTime) timeUp.abort();
    return isInTime;
  }

  private keepConnections(): void {
    if (!this.overdue().some(({ group }) => group.needsConnection)) return;
    this.app.steps.runner.postpone(placeOf('disconnect'), placeOf('lateDisconnect'));
    this.app.steps.runner.postpone(placeOf('dispose'), placeOf('lateDispose'));
  }
}
