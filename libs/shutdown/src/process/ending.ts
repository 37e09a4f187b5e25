import { describeError } from '../engine/report.js';
import { acrossCopies } from '../support/across-copies.js';
import { log } from '../support/log.js';
import { clock, within } from '../support/clock.js';

/** An app, as the process sees it. Other copies of this package rely on this shape. */
export interface Member {
  /** Starts or joins the app's shutdown. Resolves to whether it was clean. */
  drain(reason: string, signal?: string): Promise<boolean>;
  /** When the watchdog is due for this app, on the system clock. Read after `drain`. */
  readonly killAt: number;
  /** The process is going down with the drain unfinished. Synchronous. */
  abandon(cause: string): void;
  /** Flushes the app's own loggers. */
  flushLogs(): Promise<unknown>;
  /** Returns the work that still runs to where it came from. */
  requeue(): Promise<unknown>;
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

const REQUEUE_CAP_MS = 1_000;

/**
 * The end of the process: every app in it drains, and it exits after the last one, with the
 * worst code.
 */
class Ending {
  private readonly members = new Set<Member>();
  private readonly drains = new Map<Member, Promise<boolean>>();
  private cause?: Cause;
  private cancelWatchdog?: () => void;
  private killAt = 0;
  /** Set while the process is ending. Resolves only if Nest is to end it. */
  done?: Promise<void>;

  join(member: Member): void {
    this.members.add(member);
    if (this.cause) this.drain(member, this.cause);
  }

  leave(member: Member): void {
    this.members.delete(member);
  }

  begin(cause: Cause): void {
    if (this.cause) {
      this.cause.exits ||= cause.exits;
      this.cause.failed ||= cause.failed;
      return;
    }
    const first = (this.cause = { ...cause });
    // Set before any app hears of it, since an app asks whether the process is ending.
    this.done = Promise.resolve().then(() => this.conclude(first));
    for (const member of this.members) this.drain(member, first);
  }

  private drain(member: Member, { reason, signal }: Cause): void {
    if (this.drains.has(member)) return;
    this.drains.set(member, member.drain(reason, signal));
    this.killAt = Math.max(this.killAt, member.killAt);
    this.cancelWatchdog?.();
    this.cancelWatchdog = clock.after(this.killAt - clock.now(), () => {
      this.members.forEach((one) => one.abandon('The watchdog is ending the process'));
      exit(true);
    });
  }

  private async conclude(cause: Cause): Promise<void> {
    for (const drained of this.drains.values()) if (!(await drained)) cause.failed = true;

    // The logs go first, since a job that was handed back runs twice until the exit.
    await within(finalCap(this.killAt, 5_000), flushLogs([...this.members]));
    const requeued = [...this.members].map((member) => member.requeue());
    await within(finalCap(this.killAt, REQUEUE_CAP_MS), Promise.all(requeued)).catch(
      (error: unknown) =>
        log.error(`Running work could not be returned: ${describeError(error).message}`),
    );

    this.cancelWatchdog?.();
    [...this.members].forEach((member) => member.release());
    if (cause.exits) exit(cause.failed);
    this.drains.clear();
    this.cause = this.done = undefined;
  }
}

/** A code that the app has set says more than ours, so it stands. */
function exit(failed = false): never {
  process.exit(Number(process.exitCode) || (failed ? 1 : 0));
}

/** After the last step, each task may use half of the time left before the watchdog. */
export function finalCap(killAt: number, capMs: number): number {
  return Math.min(capMs, (killAt - clock.now()) / 2);
}

/** `process.exit` drops what a slow pipe has not taken yet. */
async function flushLogs(members: Member[]): Promise<unknown> {
  log.flush();
  await Promise.all(members.map((member) => member.flushLogs()));
  const streams = [process.stdout, process.stderr];
  return Promise.all(streams.map((stream) => new Promise((done) => stream.write('', done))));
}

export const ending = acrossCopies('ending', () => new Ending());
