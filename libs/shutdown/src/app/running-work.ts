import { setMaxListeners } from 'node:events';
import { SHORT_LINGER_MS } from '../../../kit/src/limits.js';
import { POLL_MS } from '../../../kit/src/wait.js';
import type { WorkKind } from '../engine/waiting-rules.js';
import { WorkRegistry } from '../engine/work-registry.js';
import { WorkWaiter } from '../engine/work-waiter.js';
import { namesOf, type WorkGroup } from '../engine/work.js';
import { otherListeners } from '../process/other-listeners.js';
import type { WorkForServers } from '../servers/server.js';
import { collector } from '../support/garbage.js';
import type { Basics } from './steps.js';

/** All running work of one app, and the one deadline that tells it to give up. */
export class RunningWork implements WorkForServers {
  readonly registry: WorkRegistry;
  readonly waiter: WorkWaiter;
  /** The work of `@Tracked()` and `track()`. Its signal is the app's `deadlineSignal`. */
  readonly tracked: WorkGroup;
  readonly providerCalls: WorkGroup;
  readonly outgoing: WorkGroup;
  readonly signalListeners: WorkGroup;
  private cancelDeadline?: () => void;

  constructor(private readonly app: Pick<Basics, 'clock' | 'state'>) {
    const { clock, state } = app;
    const circumstances = {
      // Until a shutdown begins, work is counted as a deploy would count it.
      get ending() {
        return state.ending ?? 'deploy';
      },
      get awaitsCallsAsWork() {
        return state.settings.trackProviders?.afterHooks === false;
      },
    };
    this.registry = new WorkRegistry(
      clock,
      circumstances,
      () => otherListeners.calling !== undefined,
    );
    this.waiter = new WorkWaiter(this.registry, clock, collector);
    this.tracked = this.addGroup();
    this.providerCalls = this.addGroup('provider call');
    this.outgoing = this.addGroup('outgoing');
    this.signalListeners = this.addGroup('signal listener');
  }

  get lingerMs(): number {
    const { settings, ending } = this.app.state;
    return ending === 'deploy' ? settings.lingerMs : Math.min(settings.lingerMs, SHORT_LINGER_MS);
  }

  addGroup(kind?: WorkKind, { needsConnection = false } = {}): WorkGroup {
    const group = this.registry.addGroup(kind);
    group.needsConnection = needsConnection;
    // Every request and job may listen to it.
    setMaxListeners(0, group.signal);
    if (this.registry.groups[0]?.isPastDeadline) group.giveUp();
    return group;
  }

  /** Sets the deadline. It is fixed from here on, so work that is stuck takes no time from other work. */
  start(deadlineMs: number): void {
    const { clock, state } = this.app;
    this.registry.beginShutdown(state.settings.graceMs);
    this.waiter.graceEndsAt = clock.now() + state.settings.graceMs;
    this.cancelDeadline = clock.after(deadlineMs, () => this.giveUp());
  }

  /** Gathers the facts for a wait that is about to begin, and returns what carries that wait out. */
  prepareWait(): WorkWaiter {
    this.registry.assess();
    this.waiter.lingerMs = this.lingerMs;
    return this.waiter;
  }

  waitFor(group: WorkGroup, timeUp?: AbortSignal): Promise<void> {
    return this.prepareWait().waitFor([group], timeUp);
  }

  /** Resolves when the work that runs now has ended. It does not keep the process alive. */
  async whenCurrentEnded(): Promise<void> {
    const { registry } = this;
    const { clock } = this.app;
    // Some sources show their work only as they stop.
    await clock.nextTurn();
    const entries = registry.running(registry.workGroups);
    const poll = async (): Promise<void> => {
      for (const entry of entries)
        while (!registry.isClosed && entry.waitState !== 'cut' && registry.isStillRunning(entry))
          await new Promise<void>((resolve) => clock.idly(POLL_MS, resolve));
    };
    // The groups tell of an end at once. Only a poll shows work that is cut or can no longer end.
    const ends = [...registry.workGroups].map((group) => group.whenCurrentEnded());
    await Promise.race([Promise.all(ends), poll()]);
  }

  pending(group: WorkGroup): string[] {
    return namesOf(this.waiter.work([group]));
  }

  startLingering(): void {
    this.prepareWait().startLingering([]);
  }

  /** Is called as the first hook is about to run. */
  beforeHooks(): void {
    this.cancelDeadline?.();
    this.prepareWait().beforeHooks();
    this.registry.enter('hooks');
  }

  giveUp(): void {
    const groups = this.registry.workGroups;
    // All are marked first, since one group's work may end inside another's abort.
    for (const group of groups) group.isPastDeadline = true;
    for (const group of groups) group.giveUp();
  }
}
