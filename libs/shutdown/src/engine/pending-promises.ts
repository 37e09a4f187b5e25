/** The callbacks for one promise at a time. Once it has an entry, only that promise keeps it alive. */
interface Watcher<Unit> {
  unit: Unit;
  isBusy: boolean;
  entry: { end(hasFailed: boolean): void } | undefined;
  nextFree: Watcher<Unit> | undefined;
  readonly onValue: <T>(value: T) => T;
  readonly onError: (error: unknown) => never;
}

/**
 * An object pool. A promise is registered as running work only if it is still pending when its group
 * is next read, and nearly all have settled by then. Callbacks are reused, so a call allocates nothing
 * of ours. bench/README.md says what that saves.
 */
export class PendingPromises<Unit> {
  private all: Watcher<Unit>[] = [];
  private free: Watcher<Unit> | undefined = undefined;

  constructor(
    /** Makes the entry of a promise that is still pending. `subject` becomes garbage with that promise. */
    private readonly register: (unit: Unit, subject: object) => Watcher<Unit>['entry'],
    /** Is called for the first promise. It must have `registerPending` called soon, which also empties the pool. */
    private readonly onFirst: () => void,
  ) {}

  /** Returns a promise that is derived from it, so a rejection stays as unhandled as it was. */
  watch<T>(unit: Unit, promise: PromiseLike<T>): PromiseLike<T> {
    const watcher = this.free ?? this.create(unit);
    this.free = watcher.nextFree;
    watcher.unit = unit;
    watcher.isBusy = true;
    return promise.then(watcher.onValue, watcher.onError);
  }

  registerPending(): void {
    const { all } = this;
    if (all.length === 0) return;
    this.all = [];
    this.free = undefined;
    for (const watcher of all) {
      watcher.nextFree = undefined;
      if (watcher.isBusy) watcher.entry = this.register(watcher.unit, watcher);
    }
  }

  private create(unit: Unit): Watcher<Unit> {
    const watcher: Watcher<Unit> = {
      unit,
      isBusy: false,
      entry: undefined,
      nextFree: undefined,
      onValue: (value) => {
        this.onSettled(watcher, false);
        return value;
      },
      onError: (error) => {
        this.onSettled(watcher, true);
        throw error;
      },
    };
    if (this.all.push(watcher) === 1) this.onFirst();
    return watcher;
  }

  private onSettled(watcher: Watcher<Unit>, hasFailed: boolean): void {
    if (watcher.entry) return watcher.entry.end(hasFailed);
    watcher.isBusy = false;
    watcher.nextFree = this.free;
    this.free = watcher;
  }
}
