import type { Resource } from '../../../kit/src/contract/built-in.js';
import { describeError } from '../../../kit/src/contract/report.js';
import { GOODBYE_MS, RESERVE_MS, SHORT_LINGER_MS } from '../../../kit/src/limits.js';
import { log } from '../../../kit/src/log.js';
import type { Patches } from '../../../kit/src/patches.js';
import { objectsInside } from '../discovery/fields.js';
import type { Finder } from '../discovery/finder.js';
import { Overrun, type Task, type Time } from '../engine/drain.js';
import { DeferredClose } from './deferred-close.js';
import type { NestHooks } from './hooks.js';
import { adviseOnUnclosed } from './messages.js';
import { ResourceUsers } from './resource-users.js';
import type { RunningWork } from './running-work.js';
import type { Basics } from './steps.js';
import type { WorkSummary } from './work-summary.js';

/** For the close of a resource that names no time of its own. A database has many connections to end. */
const CLOSE_CAPS = { connections: GOODBYE_MS, database: 5_000 };
/** A library keeps its socket this many objects deep at most. */
const SOCKET_LEVELS = 7;

export interface ResourceNeeds extends Basics {
  readonly patches: Patches;
  readonly hooks: NestHooks;
  readonly work: RunningWork;
  readonly summary: WorkSummary;
  /** Whether the process is to wait for its event loop to empty, once the shutdown is over. */
  readonly willLiveOn: () => boolean;
}

/** The step of one resource: it waits for the resource's users, and then closes it or leaves it open. */
export class ManagedResource {
  private readonly users: ResourceUsers;
  private ownsOpenSocket = false;
  /** It is searched once, at the exit, however many sockets are open. */
  private inside?: ReadonlySet<unknown>;
  private readonly closer: DeferredClose;

  constructor(
    private readonly resource: Resource,
    private readonly app: ResourceNeeds,
    /** Runs code of the integration, and reports what that throws. */
    private readonly guard: (act: () => void) => void,
    quiet = false,
  ) {
    this.users = new ResourceUsers(resource, app, guard);
    // What is left after this wait is awaited again before the close itself.
    this.closer = new DeferredClose(resource, app, (leftMs) =>
      this.users.waitForQueue(Math.min(app.work.lingerMs, leftMs / 2)),
    );
    const isDue = (): boolean => !this.isLeftToApp || this.closer.state === 'asked';
    // Until the hooks are over, one of them may yet ask for the close.
    const mayBeDue = (): boolean =>
      isDue() || (app.hooks.exist && app.state.shutdown !== 'closing');
    app.steps.add(resource.phase, {
      ...this.task(),
      quiet,
      needsMs: () => (mayBeDue() ? Math.min(this.capMs, RESERVE_MS) : 0),
      run: (time) => (isDue() ? this.drain(time) : this.awaitUsers(time)),
    });
  }

  /** The task that waits for the last users of a resource that nobody has closed. It stays open. */
  lastWait(): Task | undefined {
    if (!this.staysOpen) return undefined;
    const run = async ({ budgetMs }: Time): Promise<void> => {
      const lost = await this.untilIdle(budgetMs);
      if (lost.length === 0) return;
      this.users.cut();
      throw new Overrun(lost);
    };
    return { ...this.task(), run };
  }

  /** Its name, if it stays open and this socket can be found inside it. */
  nameIfOwnerOf(socket: object): string | undefined {
    const [client] = this.resource.replaces?.[0] ?? [];
    if (!this.staysOpen || !client) return undefined;
    const own = this.resource.sockets?.();
    this.inside ??= own ? new Set(own) : objectsInside(client, SOCKET_LEVELS, () => false);
    if (!this.inside.has(socket)) return undefined;
    this.ownsOpenSocket = true;
    return this.resource.name;
  }

  /** The advice for one that stays open, if it may be what holds the process. */
  adviseOnClose(finder: Finder): string[] {
    const { name, replaces } = this.resource;
    const [client, closer] = replaces?.[0] ?? [];
    const mayHold = this.ownsOpenSocket || !this.resource.unrefIdle;
    if (!this.staysOpen || !mayHold || !client || !closer) return [];
    return [adviseOnUnclosed(name, closer, finder.isFieldValue(client))];
  }

  unrefIdle(): void {
    if (this.staysOpen) this.guard(() => this.resource.unrefIdle?.());
  }

  private get isLeftToApp(): boolean {
    const { closedByApp = false } = this.resource;
    return closedByApp === 'if the process lives on' ? this.app.willLiveOn() : closedByApp;
  }

  private get staysOpen(): boolean {
    return this.isLeftToApp && this.closer.state === 'open';
  }

  private get capMs(): number {
    const { timeoutMs, closeMs, phase } = this.resource;
    return timeoutMs ?? closeMs ?? CLOSE_CAPS[phase];
  }

  private task(): Omit<Task, 'run'> {
    const { name, timeoutMs, waitsFor = 'its close to end' } = this.resource;
    const pending = (): string[] => {
      const { names } = this.users;
      return names.length > 0 ? names : [waitsFor];
    };
    return { name, timeoutMs, pending };
  }

  /**
   * How long to wait for checked-out connections: all the time left in a deploy, but 2 s under
   * `app.close()` or once work has been cut. The rest of the step's budget is for the close.
   */
  private timeForUsers(budgetMs: number): number {
    const { timeoutMs, closeMs = 0 } = this.resource;
    if (timeoutMs !== undefined) return budgetMs / 2;
    const allMs = Math.max(budgetMs / 2, budgetMs - GOODBYE_MS);
    return this.users.getsAllTime ? allMs : Math.min(allMs, Math.max(SHORT_LINGER_MS, closeMs / 2));
  }

  private untilIdle(budgetMs: number): Promise<string[]> {
    return this.users.untilIdle(() => this.timeForUsers(budgetMs));
  }

  /** For a store that stays open. Its running queries are awaited now, because little time is left at the exit. */
  private async awaitUsers({ budgetMs }: Time): Promise<void> {
    if (this.closer.state === 'open' && this.app.state.endsProcess) await this.untilIdle(budgetMs);
  }

  /** The wait for its users, the close, and the cut if need be. */
  private async drain({ signal, budgetMs }: Time): Promise<void> {
    const { resource, app } = this;
    const cut = (): void => this.guard(() => resource.cut?.());
    signal.addEventListener('abort', cut);
    // The step's own timer, which would make it a fault, must not come first.
    const endsAt = app.clock.now() + budgetMs * 0.9;
    const lost = await this.untilIdle(budgetMs);
    const hadUsers = lost.length > 0;
    if (hadUsers) cut();
    const closing = new Promise((resolve) => resolve(this.closer.close())).catch(
      (error: unknown) => {
        if (resource.closedByApp !== true) throw error;
        log.warn(`${resource.name} did not close politely: ${describeError(error).message}`);
      },
    );
    const closesWithin = async (ms: number): Promise<boolean> =>
      (await app.steps.wait(closing, { ms, silent: true })) || signal.aborted;
    const goodbyeMs = Math.min(GOODBYE_MS, budgetMs) / 2;

    if (!resource.uses) {
      // It does not show its work, so a close that hangs may have lost some.
      if (!(await closesWithin(this.capMs))) {
        if (lost.length === 0) lost.push(resource.waitsFor ?? 'its close to end');
        cut();
      }
    } else if (lost.length > 0 || app.state.ending !== 'deploy' || this.users.hasUseFromBoot) {
      // The close of a pool never ends while a connection is held for good, as for LISTEN.
      if (!(await closesWithin(goodbyeMs))) cut();
    } else {
      // It looks idle, which is a guess. Its own close knows better, and is never cut.
      const ms = Math.max(goodbyeMs, Math.min(app.work.lingerMs, endsAt - app.clock.now()));
      if (!(await closesWithin(ms))) app.summary.listUnfinished(`the close of ${resource.name}`);
    }
    if (lost.length > 0)
      throw new Overrun(lost, hadUsers && app.state.ending === 'deploy' ? undefined : 'fixed');
  }
}
