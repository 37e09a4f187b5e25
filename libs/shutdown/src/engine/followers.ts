/** Follows one promise at a time. Once it has a hold, only that promise keeps it alive. */
interface Follower<Unit> {
  unit: Unit;
  isBusy: boolean;
  hold: { release(hasFailed: boolean): void } | undefined;
  nextFree: Follower<Unit> | undefined;
  readonly onValue: <T>(value: T) => T;
  readonly onError: (error: unknown) => never;
}

/**
 * Promises that get a hold only if they are still pending when someone looks. Nearly all have
 * settled by then. Their callbacks serve the next promise, so a call allocates nothing of ours.
 */
export class Followers<Unit> {
  private all: Follower<Unit>[] = [];
  private free: Follower<Unit> | undefined = undefined;

  constructor(
    /** `subject` becomes garbage with the promise. */
    private readonly hold: (unit: Unit, subject: object) => Follower<Unit>['hold'],
    /** Must have `record` called soon, which also lets go of those that are free. */
    private readonly onFirst: () => void,
  ) {}

  /** Returns a promise that is derived from it, so a rejection stays as unhandled as it was. */
  follow<T>(unit: Unit, promise: PromiseLike<T>): PromiseLike<T> {
    const follower = this.free ?? this.create(unit);
    this.free = follower.nextFree;
    follower.unit = unit;
    follower.isBusy = true;
    return promise.then(follower.onValue, follower.onError);
  }

  record(): void {
    const { all } = this;
    if (all.length === 0) return;
    this.all = [];
    this.free = undefined;
    for (const follower of all) {
      follower.nextFree = undefined;
      if (follower.isBusy) follower.hold = this.hold(follower.unit, follower);
    }
  }

  private create(unit: Unit): Follower<Unit> {
    const follower: Follower<Unit> = {
      unit,
      isBusy: false,
      hold: undefined,
      nextFree: undefined,
      onValue: (value) => (this.end(follower, false), value),
      onError: (error) => {
        this.end(follower, true);
        throw error;
      },
    };
    if (this.all.push(follower) === 1) this.onFirst();
    return follower;
  }

  private end(follower: Follower<Unit>, hasFailed: boolean): void {
    if (follower.hold) return follower.hold.release(hasFailed);
    follower.isBusy = false;
    follower.nextFree = this.free;
    this.free = follower;
  }
}
