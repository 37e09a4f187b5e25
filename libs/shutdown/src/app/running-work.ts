import { giveUpAfter } from '../engine/budget.js';
import { Overrun, Turn, type Drain, type Place } from '../engine/drain.js';
import { Ledger, type Entry } from '../engine/ledger.js';
import { Phase } from '../engine/phase.js';
import type { Wait } from '../servers/server.js';
import { clock } from '../support/clock.js';
import { Kind } from './work-kind.js';

/** All running work, the steps that wait for it, and the one deadline that tells it to give up. */
export class RunningWork {
  private readonly ledger = new Ledger(clock);
  private readonly kinds: Kind[] = [];
  private cancelDeadline?: () => void;
  /** What is passed to `track()`. Its signal is the shared one. */
  readonly tracked: Kind;

  constructor(private readonly add: (drain: Drain) => void) {
    this.tracked = this.addKind();
    this.tracked.awaitIn({ name: 'tracked promises', priority: Phase.Jobs, turn: Turn.BuiltIn });
    this.addFollowUp({ priority: Phase.Jobs, turn: Turn.BuiltIn });
    // For what a later drain or hook has started, before the things that it may use are closed.
    for (const priority of [Phase.Services, Phase.Connections, Phase.Database]) {
      this.addFollowUp({ priority, turn: Turn.Before });
    }
  }

  addKind(): Kind {
    const kind = new Kind(this.ledger, (own, wait) => this.addWait(own, wait));
    if (this.kinds[0]?.signal.aborted) kind.giveUp();
    this.kinds.push(kind);
    return kind;
  }

  /** The deadline is fixed from here on, so work that is stuck takes no time from other work. */
  setDeadline(afterMs: number): void {
    this.cancelDeadline = clock.after(afterMs, () => this.giveUp());
  }

  /** What still runs although no drain has reported it, such as a poller that is never idle. */
  unreported(): string[] {
    return this.ledger.unreported();
  }

  get hasOverrun(): boolean {
    return this.ledger.groups.some(({ overrun }) => overrun.size > 0);
  }

  stillRunning(): Entry[] {
    return this.ledger.groups.flatMap(({ awaited, overrun }) => [...awaited, ...overrun]);
  }

  private giveUp(): void {
    // All are marked first, since one kind's work may end inside another's abort.
    this.kinds.forEach(({ group }) => (group.isPastDeadline = true));
    this.kinds.forEach((kind) => kind.giveUp());
  }

  private addWait(kind: Kind, wait: Wait): void {
    const settled = (): Promise<void> => kind.settled();
    this.add({
      onlyWaits: true,
      pending: () => kind.pending(),
      ...wait,
      run: async (time) => {
        let isWaiting = true;
        const leave = (): void => {
          if (isWaiting) kind.waits--;
          isWaiting = false;
        };
        kind.waits++;
        time.signal.addEventListener('abort', leave);
        const giveUp = (): void => (kind === this.tracked ? this.giveUp() : kind.giveUp());
        await this.waitFor(
          () => [kind],
          time,
          giveUp,
          () => wait.run?.(settled, time) ?? settled(),
        ).finally(leave);
      },
    });
  }

  /** Work starts other work, of any kind, and may do so after the wait for that kind has ended. */
  private addFollowUp(place: Place): void {
    const due = (): Kind[] => this.kinds.filter(({ priority }) => priority <= place.priority);
    const unclaimed = (): Kind[] => due().filter(({ waits }) => waits === 0);
    this.add({
      ...place,
      name: 'follow-up work',
      quiet: true,
      onlyWaits: true,
      pending: () => this.ledger.pending(unclaimed().map(({ group }) => group)),
      run: async (time) => {
        const isLastOfWork = place.priority === Phase.Services;
        const settle = async (): Promise<void> => {
          const neverIdle = await this.ledger.settle(due().map(({ group }) => group));
          // Earlier, what keeps coming may be started by work that has yet to end.
          if (place.priority >= Phase.Services) this.ledger.markNeverIdle(neverIdle);
        };
        if (isLastOfWork) time.signal.addEventListener('abort', () => this.cancelDeadline?.());
        await this.waitFor(unclaimed, time, () => this.giveUp(), settle).finally(
          () => isLastOfWork && this.cancelDeadline?.(),
        );
      },
    });
  }

  /** Tells the work to give up shortly before the time ends, and names what that has cut. */
  private async waitFor(
    kinds: () => Kind[],
    { signal, budgetMs }: { signal: AbortSignal; budgetMs: number },
    giveUp: () => void,
    wait: () => unknown,
  ): Promise<void> {
    const cancel = clock.after(giveUpAfter(budgetMs), giveUp);
    // What has overrun once is not awaited again, at the cost of later steps.
    signal.addEventListener('abort', () => kinds().forEach(({ group }) => group.abandon()));
    try {
      await wait();
    } finally {
      cancel();
    }
    const cutShort = signal.aborted ? [] : kinds().flatMap(({ group }) => group.cutShort.splice(0));
    if (cutShort.length > 0) throw new Overrun(cutShort);
  }
}
