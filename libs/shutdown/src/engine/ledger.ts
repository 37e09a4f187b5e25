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
import { WorkGroup, type Bookkeeper, type Hold } from './work.js';

const SWEEP_AFTER_MS = 250;
/** To poll one hold takes a few microseconds. With thousands of them, sweeps are this far apart for each. */
const SWEEP_MS_PER_POLL = 0.1;

/** Each of these is awaited in a step of its own. It does not feed other work, and so holds up no other wait. */
export const hasOwnStep = ({ kind }: WorkGroup): boolean =>
  kind === 'store use' || kind === 'signal listener';

function holdsOf(groups: readonly WorkGroup[]): Hold[] {
  for (const group of groups) group.catchUp?.();
  return groups.flatMap((group) => [...group.holds]);
}

/**
 * The one list of an app's running work. It gathers the facts by which `allowanceFor` decides how
 * long each entry is awaited. Taking a hold reads no clock and makes no weak reference. A sweep
 * does both a moment later, for the few that still run then.
 */
export class Ledger implements Bookkeeper {
  readonly groups: WorkGroup[] = [];
  /** The calls that began before the hooks, and that rejected once those had begun. */
  readonly brokenCalls: string[] = [];
  isEager = false;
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
  private readonly dead = new FinalizationRegistry<Hold>((hold) => hold.release());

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
    const holds = holdsOf(this.groups);
    this.stage = 'running';
    this.bootedAt = this.clock.now();
    this.date(holds);
  }

  beginShutdown(graceMs: number): void {
    holdsOf(this.workGroups);
    this.isEager = true;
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

  allowanceOf(hold: Hold, ending = this.circumstances.ending): Allowance {
    const { unit, kind, origin, group, seenAt = Infinity } = hold;
    const { awaitsCallsAsWork } = this.circumstances;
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
  timeOf(hold: Hold): WaitTime {
    if (hold.standing !== 'awaited') return 'nothing';
    return this.allowanceOf(hold)[this.isPastHooksStart ? 'afterHooks' : 'beforeHooks'];
  }

  /** The holds of these groups that `fits` accepts, after a look at each of them that announces no end. */
  running(
    groups: readonly WorkGroup[] = this.groups,
    fits = (hold: Hold): boolean => this.allowanceOf(hold).ifLeft !== 'nothing',
  ): Hold[] {
    return holdsOf(groups).filter((hold) => fits(hold) && this.isStillRunning(hold));
  }

  isStillRunning(hold: Hold): boolean {
    if (!hold.poll || !hold.isHeld) return hold.isHeld;
    const subject = hold.subject ?? hold.weakSubject?.deref();
    if (subject) hold.poll(hold, subject);
    else hold.release();
    return hold.isHeld;
  }

  /** Gathers the facts that must not change during a wait. To be called as each wait begins. */
  assess(): void {
    const holds = holdsOf(this.workGroups);
    this.date(holds);
    const now = this.clock.now();
    const isLoop = (hold: Hold): boolean =>
      hold.origin === 'boot' || Number(hold.seenAt) < this.oldBefore;
    const loops = holds.filter(
      (hold) => hold.unit.history && isLoop(hold) && this.isStillRunning(hold),
    );
    const providersWithLoop = new Set(loops.map(({ unit }) => unit.history?.provider));
    for (const { unit, kind } of holds) {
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
    this.hasCutWork = holds.some((hold) => hold.standing === 'cut' && this.isStillRunning(hold));
    const streams = holds.filter(
      ({ unit }) => unit.kind === 'event stream' && this.isPastHooksStart,
    );
    this.endedStreamsBeganAt = new Set(streams.map(({ seenAt }) => seenAt));
  }

  /** Work that overran is awaited again. */
  resumeOverdue(): void {
    for (const hold of holdsOf(this.workGroups))
      if (hold.standing === 'overdue') hold.standing = 'awaited';
  }

  /** Releases what a collection has shown to be dead, without waiting for the finalizer. */
  releaseDead(): void {
    for (const hold of holdsOf(this.workGroups))
      if (hold.weakSubject && !hold.weakSubject.deref()) hold.release();
  }

  expectWork(): void {
    if (this.isSweepDue || this.stage === 'closed') return;
    this.isSweepDue = true;
    const afterMs = Math.max(SWEEP_AFTER_MS, this.pollCount * SWEEP_MS_PER_POLL);
    this.clock.idly(afterMs, () => this.sweep());
  }

  onHold(kind: WorkKind): Origin {
    this.expectWork();
    if (this.caller) return this.caller;
    if (this.isEager && this.isInSignalListener()) return 'signal listener';
    if (this.stage === 'boot') return 'boot';
    if (this.stage === 'running') return 'before the hooks';
    if (this.stage !== 'hooks' || kind === 'store use' || kind === 'store queue') return 'later';
    if (kind === 'provider call' || kind === 'outgoing')
      return this.findOtherWork() ? 'later' : 'alone in the hooks';
    this.noteOtherWork(true);
    return 'later';
  }

  onRelease(hold: Hold, hasFailed: boolean): void {
    const { unit, kind, origin, seenAt } = hold;
    if (seenAt !== undefined) unit.history?.end(this.clock.now());
    if (!this.isPastHooksStart) return;
    if (this.stage === 'hooks' && isOtherWork(hold)) this.noteOtherWork(true);
    if (!hasFailed || kind !== 'provider call' || origin !== 'before the hooks') return;
    const { beforeHooks, ifLeft } = this.allowanceOf(hold);
    if (beforeHooks === 'while young' && ifLeft === 'fault') this.brokenCalls.push(unit.name);
  }

  private findOtherWork(): boolean {
    if (this.hasOtherWork !== undefined) return this.hasOtherWork;
    // The look may find that something has just ended, which counts too.
    const running = this.running(this.workGroups, isOtherWork);
    const isWork = (hold: Hold): boolean => this.allowanceOf(hold).afterHooks === 'all';
    return this.noteOtherWork(this.hasOtherWork ?? running.some(isWork));
  }

  private noteOtherWork(hasOtherWork: boolean): boolean {
    if (this.hasOtherWork === undefined)
      this.clock.idly(POLL_MS, () => (this.hasOtherWork = undefined));
    this.hasOtherWork = hasOtherWork;
    return hasOtherWork;
  }

  private sweep(): void {
    const held = holdsOf(this.workGroups).filter((hold) => this.isStillRunning(hold));
    this.isSweepDue = false;
    this.date(held);
    const polled = held.filter(({ poll }) => poll);
    this.pollCount = polled.length;
    // Only a sweep shows when such a call ends, and its method's history must know.
    if (polled.some(({ unit }) => unit.history)) this.expectWork();
  }

  private date(holds: readonly Hold[]): void {
    const now = this.clock.now();
    for (const hold of holds) {
      const { history } = hold.unit;
      // A method's history starts with the end of the boot.
      if (hold.seenAt !== undefined || (history && this.stage === 'boot')) continue;
      if (!this.isStillRunning(hold)) continue;
      hold.seenAt = now;
      history?.begin(now);
      if (history && hold.origin === 'boot') history.outlastedBoot = true;
      else if (hold.subject && canDie(hold.kind)) this.holdWeakly(hold, hold.subject);
    }
  }

  private holdWeakly(hold: Hold, subject: object): void {
    hold.weakSubject = new WeakRef(subject);
    this.dead.register(subject, hold);
    hold.subject = undefined;
  }
}

/** A hook, and what it calls, is not other work. */
function isOtherWork({ origin, group }: Hold): boolean {
  return !hasOwnStep(group) && ['boot', 'before the hooks', 'later'].includes(origin);
}
