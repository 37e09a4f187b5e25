import type { Clock } from '../../../kit/src/clock.js';
import { POLL_MS } from '../../../kit/src/wait.js';
import {
  allowanceFor,
  canDie,
  looksLikeLoopWait,
  type Allowance,
  type Circumstances,
  type Origin,
  type WaitTime,
  type WorkKind,
} from './waiting-rules.js';
import { WorkGroup, type GroupOwner, type InFlightEntry } from './work.js';

const SWEEP_AFTER_MS = 250;
/** To poll one entry takes a few microseconds. With thousands of them, sweeps are this far apart for each. */
const SWEEP_MS_PER_POLL = 0.1;

/** Each of these is awaited in a step of its own. It does not feed other work, and so holds up no other wait. */
export const hasOwnStep = ({ kind }: WorkGroup): boolean =>
  kind === 'store use' || kind === 'signal listener';

function entriesOf(groups: readonly WorkGroup[]): InFlightEntry[] {
  for (const group of groups) group.refresh?.();
  return groups.flatMap((group) => [...group.entries]);
}

/**
 * The one list of an app's running work. It gathers the facts by which `allowanceFor` decides how
 * long each entry is awaited. Beginning an entry reads no clock and makes no weak reference. A sweep
 * does both a moment later, for the few that still run then.
 */
export class WorkRegistry implements GroupOwner {
  readonly groups: WorkGroup[] = [];
  /** The calls that began before the hooks, and that rejected once those had begun. */
  readonly brokenCalls: string[] = [];
  registersAtOnce = false;
  private stage: 'boot' | 'running' | 'hooks' | 'after the hooks' | 'closed' = 'boot';
  private caller: Origin | undefined = undefined;
  private bootedAt = 0;
  /** What began before this time is old. */
  private oldBefore = -Infinity;
  private hasCutWork = false;
  private endedStreamsBeganAt = new Set<number | undefined>();
  /** Whether other work runs beside the hooks, or has just ended. It is kept for a moment, since finding out takes time. */
  private hasOtherWork: boolean | undefined = undefined;
  private isSweepDue = false;
  private pollCount = 0;
  private readonly dead = new FinalizationRegistry<InFlightEntry>((entry) => entry.end());

  constructor(
    private readonly clock: Clock,
    private readonly circumstances: Circumstances,
    /** Says whether one of the app's own signal listeners is being called. */
    private readonly isInSignalListener: () => boolean = () => false,
  ) {}

  get isPastHooksStart(): boolean {
    return this.stage !== 'boot' && this.stage !== 'running';
  }

  get isClosed(): boolean {
    return this.stage === 'closed';
  }

  /** All but those that have a step of their own. */
  get workGroups(): WorkGroup[] {
    return this.groups.filter((group) => !hasOwnStep(group));
  }

  addGroup(kind?: WorkKind): WorkGroup {
    const group = new WorkGroup(kind, this);
    this.groups.push(group);
    return group;
  }

  endBoot(): void {
    if (this.stage !== 'boot') return;
    const entries = entriesOf(this.groups);
    this.stage = 'running';
    this.bootedAt = this.clock.now();
    this.date(entries);
  }

  beginShutdown(graceMs: number): void {
    entriesOf(this.workGroups);
    this.registersAtOnce = true;
    this.oldBefore = this.clock.now() - graceMs;
  }

  /** `hooks` lasts from the first hook until the wait after the last has had its first look. */
  enter(stage: 'hooks' | 'after the hooks' | 'closed'): void {
    this.stage = stage;
  }

  /** Whatever `hook` begins before its first `await` is known as a hook's. */
  callHook<T>(hook: () => T): T {
    this.caller = 'hook';
    try {
      return hook();
    } finally {
      this.caller = undefined;
    }
  }

  allowanceOf(entry: InFlightEntry): Allowance {
    const { unit, kind, origin, group, seenAt = Infinity } = entry;
    const { ending, awaitsCallsAsWork } = this.circumstances;
    return allowanceFor({
      ending,
      awaitsCallsAsWork,
      kind: unit.kind ?? kind,
      origin,
      isOld: seenAt < this.oldBefore,
      keepsComingBack: group.recurring.has(unit.name),
      looksLikeLoopWait: unit.history?.looksLikeLoopWait ?? false,
      beganWithEndedStream: this.endedStreamsBeganAt.has(seenAt),
      isBesideCutWork: this.hasCutWork,
    });
  }

  /** What a wait gives it on the side of the hooks where the shutdown is now. */
  timeOf(entry: InFlightEntry): WaitTime {
    if (entry.waitState !== 'awaited') return 'nothing';
    return this.allowanceOf(entry)[this.isPastHooksStart ? 'afterHooks' : 'beforeHooks'];
  }

  /** The entries of these groups that `fits` accepts, after a look at each of them that announces no end. */
  running(
    groups: readonly WorkGroup[] = this.groups,
    fits = (entry: InFlightEntry): boolean => this.allowanceOf(entry).ifLeft !== 'nothing',
  ): InFlightEntry[] {
    return entriesOf(groups).filter((entry) => fits(entry) && this.isStillRunning(entry));
  }

  isStillRunning(entry: InFlightEntry): boolean {
    if (!entry.poll || !entry.isRunning) return entry.isRunning;
    const subject = entry.subject ?? entry.weakSubject?.deref();
    if (subject) entry.poll(entry, subject);
    else entry.end();
    return entry.isRunning;
  }

  /** Gathers the facts that must not change during a wait. To be called as each wait begins. */
  assess(): void {
    const entries = entriesOf(this.workGroups);
    this.date(entries);
    const now = this.clock.now();
    const isLoop = (entry: InFlightEntry): boolean =>
      entry.origin === 'boot' || Number(entry.seenAt) < this.oldBefore;
    const loops = entries.filter(
      (entry) => entry.unit.history && isLoop(entry) && this.isStillRunning(entry),
    );
    const providersWithLoop = new Set(loops.map(({ unit }) => unit.history?.provider));
    for (const { unit, kind } of entries) {
      const { history } = unit;
      if (!history) continue;
      history.looksLikeLoopWait = looksLikeLoopWait({
        kind,
        runningShare: history.runningMs(now) / Math.max(1, now - this.bootedAt),
        outlastedBoot: history.outlastedBoot,
        callsOverlap: history.callsOverlap,
        providerHasLoop: providersWithLoop.has(history.provider),
      });
    }
    this.hasCutWork = entries.some(
      (entry) => entry.waitState === 'cut' && this.isStillRunning(entry),
    );
    const streams = entries.filter(
      ({ unit }) => unit.kind === 'event stream' && this.isPastHooksStart,
    );
    this.endedStreamsBeganAt = new Set(streams.map(({ seenAt }) => seenAt));
  }

  /** Work that overran is awaited again. */
  resumeOverdue(): void {
    for (const entry of entriesOf(this.workGroups))
      if (entry.waitState === 'overdue') entry.waitState = 'awaited';
  }

  /** Ends what a collection has shown to be dead, without waiting for the finalizer. */
  endDead(): void {
    for (const entry of entriesOf(this.workGroups))
      if (entry.weakSubject && !entry.weakSubject.deref()) entry.end();
  }

  expectWork(): void {
    if (this.isSweepDue || this.stage === 'closed') return;
    this.isSweepDue = true;
    const afterMs = Math.max(SWEEP_AFTER_MS, this.pollCount * SWEEP_MS_PER_POLL);
    this.clock.idly(afterMs, () => this.sweep());
  }

  onBegin(kind: WorkKind): Origin {
    this.expectWork();
    if (this.caller) return this.caller;
    if (this.registersAtOnce && this.isInSignalListener()) return 'signal listener';
    if (this.stage === 'boot') return 'boot';
    if (this.stage === 'running') return 'before the hooks';
    if (this.stage !== 'hooks' || kind === 'store use' || kind === 'store queue') return 'later';
    if (kind === 'provider call' || kind === 'outgoing')
      return this.findOtherWork() ? 'later' : 'alone in the hooks';
    this.noteOtherWork(true);
    return 'later';
  }

  onEnd(entry: InFlightEntry, hasFailed: boolean): void {
    const { unit, kind, origin, seenAt } = entry;
    if (seenAt !== undefined) unit.history?.end(this.clock.now());
    if (!this.isPastHooksStart) return;
    if (this.stage === 'hooks' && isOtherWork(entry)) this.noteOtherWork(true);
    if (!hasFailed || kind !== 'provider call' || origin !== 'before the hooks') return;
    const { beforeHooks, ifLeft } = this.allowanceOf(entry);
    if (beforeHooks === 'while young' && ifLeft === 'fault') this.brokenCalls.push(unit.name);
  }

  private findOtherWork(): boolean {
    if (this.hasOtherWork !== undefined) return this.hasOtherWork;
    // The look may find that something has just ended, which counts too.
    const running = this.running(this.workGroups, isOtherWork);
    const isWork = (entry: InFlightEntry): boolean => this.allowanceOf(entry).afterHooks === 'all';
    return this.noteOtherWork(this.hasOtherWork ?? running.some(isWork));
  }

  private noteOtherWork(hasOtherWork: boolean): boolean {
    if (this.hasOtherWork === undefined)
      this.clock.idly(POLL_MS, () => (this.hasOtherWork = undefined));
    this.hasOtherWork = hasOtherWork;
    return hasOtherWork;
  }

  private sweep(): void {
    const held = entriesOf(this.workGroups).filter((entry) => this.isStillRunning(entry));
    this.isSweepDue = false;
    this.date(held);
    const polled = held.filter(({ poll }) => poll);
    this.pollCount = polled.length;
    // Only a sweep shows when such a call ends, and its method's history must know.
    if (polled.some(({ unit }) => unit.history)) this.expectWork();
  }

  private date(entries: readonly InFlightEntry[]): void {
    const now = this.clock.now();
    for (const entry of entries) {
      const { history } = entry.unit;
      // A method's history starts with the end of the boot.
      if (entry.seenAt !== undefined || (history && this.stage === 'boot')) continue;
      if (!this.isStillRunning(entry)) continue;
      entry.seenAt = now;
      history?.begin(now);
      if (history && entry.origin === 'boot') history.outlastedBoot = true;
      else if (entry.subject && canDie(entry.kind)) this.referenceWeakly(entry, entry.subject);
    }
  }

  private referenceWeakly(entry: InFlightEntry, subject: object): void {
    entry.weakSubject = new WeakRef(subject);
    this.dead.register(subject, entry);
    entry.subject = undefined;
  }
}

/** A hook, and what it calls, is not other work. */
function isOtherWork({ origin, group }: InFlightEntry): boolean {
  return !hasOwnStep(group) && ['boot', 'before the hooks', 'later'].includes(origin);
}
