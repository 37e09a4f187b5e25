// The public contract, exported as `nestjs-drain/integration`. Every later release keeps it.

/**
 * An integration says what a library's objects are: a source of work, a resource or a sink.
 * `ShutdownModule` decides when each is stopped, awaited and closed, and for how long.
 */
export interface Integration {
  /** The library's name, in lower case. */
  readonly name: string;
  /**
   * Called once for each app, when its providers exist and before any `onModuleInit`. It must not
   * be `async`. If it throws, the boot fails.
   */
  setup(context: Context): void;
}

export interface Context {
  /** True from the first instant of a shutdown. */
  readonly isStopping: boolean;

  /**
   * Calls `adopt` once for each object that fits: at once for those that exist, and later for
   * those that appear by the end of the boot, in a lazily loaded module, or by the shutdown.
   * It looks at providers and the app's logger, and in their fields, arrays, maps and sets.
   * What an init hook assigns to an empty field of its provider is adopted at that assignment.
   * What it keeps elsewhere is adopted at its first `await`, or else at its end.
   * `label` is the provider's token or class name, followed by `.field` for an object in a field.
   */
  each<T extends object>(match: Match<T>, adopt: (instance: T, label: string) => void): void;

  /** Adds something that brings work in: a worker, a consumer or an event bus. */
  source(source: Source): Work;

  /** Adds something that work uses, and that therefore closes afterwards: a pool or a client. */
  resource(resource: Resource): void;

  /** Adds something that reports, and that is therefore flushed last, such as an error tracker. */
  sink(sink: Sink): void;

  /**
   * Replaces a method of one object until the app has closed. `original` is bound to `target`, and
   * the replacement gets its name, arity and metadata. A method that is missing gets a warning.
   */
  wrap<T extends object, K extends keyof T & string>(
    target: T,
    key: K,
    make: (original: NonNullable<T[K]>) => NonNullable<T[K]>,
  ): void;
  /** For a method that the library's types leave out or mark as private. Put it in `needs` too. */
  wrap<T extends object, K extends string>(
    target: T,
    key: K & (K extends keyof T ? never : unknown),
    make: (original: PrivateMethod) => PrivateMethod,
  ): void;

  /** Records a loss in the running shutdown, which is then not `ok`. At other times it does nothing. */
  fault(name: string, error: unknown): void;
}

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the library declares no type for it
type PrivateMethod = (...args: any[]) => any;

/** Objects are known by their shape, since a bundler renames classes. */
export interface Match<T> {
  /** Public members that together tell the library's object from any other. */
  readonly has: readonly (keyof T & string)[];
  /** Private members in use. An object that lacks one gets a warning, and is left alone. */
  readonly needs?: readonly string[];
}

export interface Closable {
  /** The name in the plan, the logs and the report. */
  readonly name: string;
  /** Closes it politely. Called once. */
  close?(): unknown;
  /** Closes it at once, when `close` or the wait before it has run out of time. */
  cut?(): void;
  /** A cap on the close. Default: 1 000, and 5 000 at `Database`, after the wait for `busy`. */
  readonly timeoutMs?: number;
}

/** Its work is awaited at `Jobs`, and it closes at `Connections`. */
export interface Source extends Closable {
  /**
   * `signal`, the default, suits a server that keeps work for the next instance. `intake` goes on
   * taking work through `delayMs`, for one that drops what nobody takes.
   */
  readonly stopsAt?: 'signal' | 'intake';
  /**
   * Takes no more work. Its promise is awaited as work is, so it can be the whole drain of a library
   * that has one. It must settle with the server down too.
   */
  stop?(): unknown;
}

export interface Work {
  /**
   * Calls `task`, and counts it as running until its promise settles. The result and the error
   * stay the caller's. `signal` aborts at the deadline, and a rejection after that is reported as
   * work that was cut.
   */
  run<T>(unit: Unit, task: (signal: AbortSignal) => T): T;
}

/** One piece of work, from its arrival to its ack. A unit that ends before its ack loses the ack. */
export interface Unit {
  /** For logs and the report, so it must hold no payload. */
  readonly name: string;
  /** Returns the work to where it came from. Called if it still runs when the process ends, and given 1 s. */
  requeue?(): unknown;
}

export interface Resource extends Closable {
  readonly phase: 'connections' | 'database';
  /** Names what still uses it. The close waits for that, or for half of `timeoutMs` if there is one. */
  busy?(): string[];
  /** Methods that would close it too early. A call while Nest's hooks run is put off until `phase`. */
  readonly replaces?: readonly (readonly [target: object, method: string])[];
}

/** It is flushed at `Telemetry`, and again at the end if a fault came since. */
export interface Sink {
  readonly name: string;
  /** Hears of each drain that failed or overran, and of each tracked promise that was rejected. */
  onFault?(name: string, error: unknown): void;
  /** `signal` aborts when its time is up. */
  flush(signal: AbortSignal): unknown;
}
