/** The calls of one method since the boot. The registry counts only those that last until it dates them. */
export class MethodHistory {
  outlastedBoot = false;
  callsOverlap = false;
  /** Decided at the start of each wait, so that it does not change under that wait. */
  looksLikeLoopWait = false;
  private running = 0;
  private runningSince = 0;
  private earlierMs = 0;

  /** `provider` is the same object for all the methods of one provider. */
  constructor(readonly provider: object) {}

  begin(now: number): void {
    if (this.running === 0) this.runningSince = now;
    this.running++;
  }

  end(now: number): void {
    this.running--;
    if (this.running > 0) this.callsOverlap = true;
    else this.earlierMs += now - this.runningSince;
  }

  /** For how long at least one call was running, by the wall clock. */
  runningMs(now: number): number {
    return this.earlierMs + (this.running > 0 ? now - this.runningSince : 0);
  }
}
