import type { Clock } from '../../libs/kit/src/clock';

const realTurn = () => new Promise<void>(setImmediate);

/** Time passes only in `run`, and there as fast as the timers can fire. */
export class FakeClock implements Clock {
  time = 0;
  private readonly timers = new Set<{ at: number; callback: () => void }>();

  now = () => this.time;
  nextTurn = realTurn;
  idly = (ms: number, callback: () => void) => this.after(ms, callback);
  sleep = (ms: number) => new Promise<void>((resolve) => this.after(ms, resolve));

  after(ms: number, callback: () => void) {
    const timer = { at: this.time + Math.max(0, ms), callback };
    if (ms !== Infinity) this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  /** Fires timers in order, until `work` has settled. Resolves to the time then. */
  async run(work: Promise<unknown>) {
    let endedAt: number;
    const ended = work.finally(() => (endedAt = this.time));
    while (endedAt === undefined) {
      // Code that waits only for turns must get through before any time passes.
      for (let turn = 0; turn < 8; turn++) await realTurn();
      const [timer] = [...this.timers].sort((a, b) => a.at - b.at);
      if (!timer || endedAt !== undefined) continue;
      this.timers.delete(timer);
      this.time = Math.max(this.time, timer.at);
      timer.callback();
    }
    await ended;
    return endedAt;
  }
}
