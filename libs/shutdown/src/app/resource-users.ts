import type { Resource, Use } from '../../../kit/src/contract/built-in.js';
import { namesOf, type InFlightEntry, type WorkGroup } from '../engine/work.js';
import type { RunningWork } from './running-work.js';
import type { Basics } from './steps.js';
import type { WorkSummary } from './work-summary.js';

/**
 * What uses one resource, as entries in the list of running work. A store announces neither the start
 * nor the end of a use. So from the signal on, its lists are read whenever the registry looks.
 */
export class ResourceUsers {
  private readonly group: WorkGroup;
  private readonly uses = new Map<Use, InFlightEntry>();
  private queue: InFlightEntry[] = [];
  private isBroken = false;

  constructor(
    private readonly resource: Resource,
    private readonly app: Basics & { work: RunningWork; summary: WorkSummary },
    private readonly guard: (act: () => void) => void,
  ) {
    this.group = app.summary.addStore(resource.name);
    if (resource.busy ?? resource.uses) this.group.refresh = () => this.update();
  }

  get names(): string[] {
    return namesOf(this.app.work.registry.running([this.group]));
  }

  get hasUseFromBoot(): boolean {
    return [...this.uses.keys()].some(({ beganAt }) => beganAt === 'boot');
  }

  /** Whether the rules give its users all the time that is left, and not only a moment. */
  get getsAllTime(): boolean {
    const { registry, waiter } = this.app.work;
    return waiter.work([this.group]).every((entry) => registry.timeOf(entry) === 'all');
  }

  /** Waits for the uses that run now, and for a queue with all that it brings. */
  async waitForQueue(ms: number): Promise<void> {
    await this.within(ms, async (timeUp) => {
      for (let hadQueue = true; hadQueue && !timeUp.aborted;) {
        this.group.refresh?.();
        hadQueue = this.queue.length > 0;
        await this.app.work.prepareWait().waitForCurrent([this.group], timeUp);
      }
    });
  }

  /** Waits until it is idle, and resolves to the names of the work that is left. What may be endless is only listed. */
  async untilIdle(limitMs: () => number): Promise<string[]> {
    const { clock, work } = this.app;
    if (!this.group.refresh) return [];
    // The next statement of a sequence takes its connection a turn after the last has returned it.
    await clock.nextTurn();
    if (this.names.length === 0) return [];
    work.prepareWait();
    await this.within(limitMs(), (timeUp) => work.waitFor(this.group, timeUp));
    const lost = work.pending(this.group);
    if (lost.length === 0) this.app.summary.listIfInUse(this.group);
    return lost;
  }

  /** Nothing waits again for what uses it now. */
  cut(): void {
    this.group.cut();
  }

  private async within(ms: number, wait: (timeUp: AbortSignal) => Promise<void>): Promise<void> {
    const timeUp = new AbortController();
    await this.app.steps.wait(wait(timeUp.signal), { ms, silent: true });
    timeUp.abort();
  }

  private update(): void {
    if (!this.app.state.isStopping) return;
    const { group, resource } = this;
    const uses = new Set(this.read(() => resource.uses?.()));
    for (const [use, entry] of this.uses) {
      if (uses.delete(use)) continue;
      this.uses.delete(use);
      entry.end();
    }
    for (const use of uses) {
      const entry = group.begin(use, 'store use', use.beganAt === 'boot' ? 'boot' : 'later');
      if (use.beganAt !== 'boot') entry.seenAt = use.beganAt;
      this.uses.set(use, entry);
    }

    // The entries of a queue have names, and no identity.
    const names = this.read(() => resource.busy?.()).map(String);
    const before = this.queue;
    this.queue = names.map((name, index) =>
      before[index]?.unit.name === name ? before[index] : group.begin({ name }, 'store queue'),
    );
    before.forEach((entry, index) => entry !== this.queue[index] && entry.end());
  }

  /** Timers call this too, so a list that has thrown is not asked again. */
  private read<T>(list: () => Iterable<T> | undefined): T[] {
    let items: T[] = [];
    this.guard(() => {
      if (this.isBroken) return;
      this.isBroken = true;
      items = [...(list() ?? [])];
      this.isBroken = false;
    });
    return items;
  }
}
