import { FLUSH_MS } from '../../../kit/src/limits.js';
import type { ShutdownReport } from '../../../kit/src/contract/report.js';
import { createWait } from '../../../kit/src/wait.js';
import { namesOf, type WorkGroup } from '../engine/work.js';
import { acrossCopies } from '../support/across-copies.js';
import { systemClock as clock } from '../../../kit/src/system-clock.js';
import { WeakList } from '../support/garbage.js';
import { log } from '../../../kit/src/log.js';
import { liveOn, stillOpen } from './event-loop.js';
import { exitProcess, waitForThreadPool } from './exit.js';
import { otherListeners } from './other-listeners.js';
import { dropClosedTerminal } from './terminal.js';

/** The shutdown of one app. Its times are on the system clock. */
export interface Run {
  readonly isOk: boolean;
  readonly graceEndsAt: number;
  /** When the watchdog is due. */
  readonly killAt: number;
  /** How long the process may live on after the last step. Missing if it may not. */
  readonly lingerMs: number | undefined;
  /** The promises that the app's own signal listeners have returned. */
  readonly signalListeners: WorkGroup;
  /** Keeps the stores that nobody has closed from holding the process while they are idle. */
  unrefIdleStores(): void;
  /** The name of the store that has this socket, if that is known. */
  ownerOf(socket: object): string | undefined;
  /** Waits for what the app has begun while the process lived on, and is still running. */
  awaitLastWork(): Promise<unknown>;
  /** The process is going down, perhaps with the drain unfinished. Synchronous. */
  abandon(cause: string): void;
  /** Makes the report final, and logs the summary, once. Synchronous. */
  summarize(open: ShutdownReport['stillOpen'], hasWaitRunOut: boolean): void;
  /** Writes the report again. */
  write(): unknown;
  flushLogs(isLast: boolean): Promise<unknown>;
  /** Returns the work that still runs to where it came from. */
  requeue(): Promise<unknown>;
}

/** An app, as the process sees it. */
export interface Member {
  /** Starts or joins the app's shutdown. */
  drain(reason: string, signal?: string): { run: Run; finished: Promise<unknown> };
  fault(name: string, error: unknown): void;
  /** Lets `app.close()` resolve, although the process has yet to exit. */
  liveOn(): void;
  /** Gives up the pid file, the listeners and the patches. */
  release(): void;
}

export interface Cause {
  reason: string;
  signal?: string;
  /** False leaves the exit to Nest, which raises the signal again. */
  exits: boolean;
  failed?: boolean;
}

/** A file or DNS request that lasts this long after the last step is taken to hang. */
const THREAD_POOL_MS = 5_000;
/** At the watchdog's time, a request in the thread pool that lasts this much longer is taken to hang. */
const STUCK_AT_WATCHDOG_MS = 100;

/**
 * The end of the process: every app in it drains, and it exits after the last one, with the
 * worst code.
 */
class Ending {
  /** Weak, since a test need not close its app. */
  private readonly members = new WeakList<Member>();
  private readonly drains = new Map<Member, ReturnType<Member['drain']>>();
  private cause?: Cause;
  private cancelWatchdog?: () => void;
  /** Set while the process is ending. Resolves only if Nest is to end it. */
  done?: Promise<void>;

  private get runs(): Run[] {
    return [...this.drains.values()].map(({ run }) => run);
  }

  private get killAt(): number {
    return this.runs.length > 0 ? Math.max(...this.runs.map((run) => run.killAt)) : Infinity;
  }

  private get hasFailed(): boolean {
    return this.cause?.failed === true || this.runs.some(({ isOk }) => !isOk);
  }

  /** Stock Nest raises its signal again, which ends neither PID 1 nor a process that has another listener for it. */
  get outlivesSignal(): boolean {
    const { exits, signal } = this.cause ?? {};
    if (!exits) return false;
    return process.pid === 1 || (signal !== undefined && otherListeners.of(signal).length > 0);
  }

  join(member: Member): void {
    this.members.add(member);
    this.watchExit();
    if (this.cause) this.drain(member, this.cause);
  }

  leave(member: Member): void {
    this.members.delete(member);
    this.watchExit();
  }

  /** A write to a closed terminal can crash the app before its signal is heard, so this starts before any shutdown. */
  private watchExit(): void {
    process.removeListener('exit', dropClosedTerminal);
    if (this.cause || [...this.members.values()].length > 0)
      process.prependListener('exit', dropClosedTerminal);
  }

  begin(cause: Cause): void {
    if (this.cause) {
      this.cause.exits ||= cause.exits;
      this.cause.failed ||= cause.failed;
      return;
    }
    const first = { ...cause };
    this.cause = first;
    this.watchExit();
    // Set before any app hears of it, since an app asks whether the process is ending.
    this.done = Promise.resolve().then(() => this.conclude(first));
    for (const member of this.members.values()) this.drain(member, first);
  }

  private drain(member: Member, { reason, signal }: Cause): void {
    if (this.drains.has(member)) return;
    this.drains.set(member, member.drain(reason, signal));
    this.setWatchdog();
  }

  private setWatchdog(): void {
    this.cancelWatchdog?.();
    this.cancelWatchdog = clock.after(this.killAt - clock.now(), () => {
      this.runs.forEach((run) => run.abandon('The watchdog is ending the process'));
      void waitForThreadPool(STUCK_AT_WATCHDOG_MS).then((isStuck) =>
        exitProcess(codeOf(true), this.cause?.signal, isStuck()),
      );
    });
  }

  private async conclude(cause: Cause): Promise<void> {
    for (const { finished } of this.drains.values()) await finished;
    const { runs } = this;
    const each = (act: (run: Run) => unknown): Promise<unknown> => Promise.all(runs.map(act));
    const lingerMs = this.lingerMs();
    const hasListeners = runs.some(({ signalListeners }) => signalListeners.entries.size > 0);
    const livesOn = cause.exits && (lingerMs !== undefined || hasListeners);

    // The logs go first, since a job that has gone back runs twice until the exit.
    if (livesOn) await each((run) => run.flushLogs(false)).then(() => each((run) => run.requeue()));
    const hasRunOut = livesOn && (await this.liveOn(lingerMs));
    const isStuck = await waitForThreadPool(
      cause.exits ? Math.min(THREAD_POOL_MS, (this.killAt - clock.now()) / 2) : 0,
    );
    // This must not wait another turn. A timer could begin a query in it, after the last wait for those.
    this.cancelWatchdog?.();
    const open = this.stillOpen();
    this.setWatchdog();
    if (cause.exits && isStuck())
      log.warn(
        'A file or DNS request hangs in the thread pool, and is cut. Before Node 22.15, the process then dies of a signal, or as PID 1 must be killed.',
      );
    runs.forEach((run) => run.summarize(open, hasRunOut));
    const wereOk = runs.map(({ isOk }) => isOk);
    log.flush();
    await each((run) => run.flushLogs(true));
    await flushOutput(this.killAt - clock.now());
    if (!livesOn) await each((run) => run.requeue());
    runs.forEach((run, index) => run.isOk !== wereOk[index] && run.write());

    this.cancelWatchdog?.();
    const { hasFailed } = this;
    [...this.drains.keys()].forEach((member) => member.release());
    if (cause.exits) exitProcess(codeOf(hasFailed), cause.signal, isStuck());
    this.drains.clear();
    this.cause = undefined;
    this.done = undefined;
    this.watchExit();
  }

  private stillOpen(): ShutdownReport['stillOpen'] {
    return stillOpen((socket) => this.runs.map((run) => run.ownerOf(socket)).find(Boolean));
  }

  private lingerMs(): number | undefined {
    const times = this.runs.flatMap(({ lingerMs }) => lingerMs ?? []);
    if (times.length === 0 || times.length < this.runs.length) return undefined;
    return this.outlivesSignal ? Math.max(...times) : undefined;
  }

  /** Resolves to whether the wait for an empty event loop ran out. The app may call `process.exit()` meanwhile. */
  private async liveOn(lingerMs: number | undefined): Promise<boolean> {
    const members = [...this.drains.keys()];
    const graceEndsAt = Math.max(...this.runs.map((run) => run.graceEndsAt));
    const onExit = (): void => {
      const open = this.stillOpen();
      this.runs.forEach((run) => run.summarize(open, false));
      process.exitCode = codeOf(this.hasFailed);
      members.forEach((member) => member.release());
    };
    this.cancelWatchdog?.();
    process.exitCode = codeOf(this.hasFailed);
    process.prependListener('exit', onExit);
    members.forEach((member) => member.liveOn());
    const listeners = Promise.all(this.runs.map((run) => run.signalListeners.whenCurrentEnded()));
    const isEmpty = await liveOn(clock, { listeners, graceEndsAt, lingerMs: lingerMs ?? 0 }, () =>
      this.runs.forEach((run) => run.unrefIdleStores()),
    );
    if (!isEmpty) await Promise.all(this.runs.map((run) => run.awaitLastWork()));
    process.removeListener('exit', onExit);
    for (const [member, { run }] of isEmpty ? [] : this.drains)
      for (const name of namesOf(run.signalListeners.entries))
        member.fault(name, new Error('Its promise had not settled within graceMs'));
    return !isEmpty && lingerMs !== undefined;
  }
}

/** A code that the app has set says more than ours, so it stands. */
function codeOf(hasFailed: boolean): number {
  return Number(process.exitCode) || (hasFailed ? 1 : 0);
}

/** `process.exit` drops what a slow pipe has not taken yet. */
function flushOutput(leftMs: number): Promise<unknown> {
  const flushed = [process.stdout, process.stderr].map(
    (stream) => new Promise((done) => stream.write('', done)),
  );
  const wait = createWait(clock, (name) =>
    console.error(
      `[Shutdown] ${name} timed out. Check that what reads the app's output still does so while it stops.`,
    ),
  );
  return wait(Promise.all(flushed), {
    ms: Math.min(FLUSH_MS, leftMs / 2),
    name: 'The flush of standard output',
  });
}

export const ending = acrossCopies('ending', () => new Ending());
