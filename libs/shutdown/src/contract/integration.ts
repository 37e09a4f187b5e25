import type { EventEmitter } from 'node:events';
import type { ShutdownReport } from '../engine/report.js';

export type { ShutdownReport };

/**
 * An integration says what a library's objects are: a source of work, a resource or a sink. The
 * core decides when each is stopped, awaited and closed, for how long, and what an error means.
 */
export interface Integration {
  /** The library's name, in lower case. */
  readonly name: string;
  /** Called once for each app, when its providers exist and before any `onModuleInit`. */
  setup(context: Context): void;
}

export interface Context {
  /** True from the first instant of a shutdown. */
  readonly isStopping: boolean;
  /** True once the last bootstrap hook has returned. */
  readonly isBooted: boolean;
  /** True while Nest's shutdown hooks run, at `Services`. */
  readonly isRunningHooks: boolean;

  /**
   * Calls `adopt` once for each object that fits: at once for those that exist, and later for
   * those that appear by the end of the boot, in a lazily loaded module, or by the shutdown.
   * It looks at providers and the app's logger, and in their fields, arrays, maps and sets.
   */
  each<T extends object>(match: Match<T>, adopt: (instance: T, found: Found) => void): void;

  /** Offers an object that lies deeper, such as the pool inside an ORM, to every integration. */
  expose(instance: object, label: string): void;

  /** Adds something that brings work in: a worker, a consumer or an event bus. */
  source(source: Source): Work;

  /** Adds something that work uses, and that therefore closes afterwards: a pool or a client. */
  resource(resource: Resource): void;

  /** Adds something that reports, and that is therefore flushed last: an error tracker or a logger. */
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

  /** Listens to an event until the app has closed. */
  listen(emitter: EventEmitter, event: string, listener: (...args: never[]) => unknown): void;

  /** Records a loss in the running shutdown, which is then not `ok`. At other times it does nothing. */
  fault(name: string, error: unknown): void;
}

export interface Found {
  /** The provider's token or class name, followed by `.field` for an object in a field. */
  readonly label: string;
  readonly isProvider: boolean;
  /** Whether it is only the empty object that Nest keeps in place of a request-scoped provider. */
  readonly isRequestScoped: boolean;
}

/** Objects are known by their shape, since a bundler renames classes. */
export interface Match<T> {
  /** Public members that together tell the library's object from any other. */
  readonly has: readonly (keyof T & string)[];
  /** Private members in use. An object that lacks one gets a warning, and is left alone. */
  readonly needs?: readonly (keyof T & string)[];
  /** The library's version, for that warning. */
  version?(instance: T): string | undefined;
  /** Where to look in place of the providers, for a library that keeps its state in a global. */
  in?(): Iterable<object>;
  /** Also finds the empty object that Nest keeps in place of a request-scoped provider. */
  readonly requestScoped?: boolean;
}

export interface Closable {
  /** The name in the plan, the logs and the report. */
  readonly name: string;
  /** Closes it politely. Called once. */
  close?(): unknown;
  /** Closes it at once, when `close` or the wait before it has run out of time. */
  cut?(): void;
  /** A cap on the close. Default: 1 000, and 4 000 at `Database`. */
  readonly timeoutMs?: number;
  /** What a close that times out was waiting for, such as `an answer from Redis`. */
  readonly waitsFor?: string;
}

/** Its work is awaited at `Jobs`, and it closes at `Connections`. */
export interface Source extends Closable {
  /** Takes no more work, from the first instant on. Resolves when nothing more can arrive. */
  stop?(): unknown;
  /** The provider whose `@DrainPriority` says when, and for how long, this work is awaited. */
  readonly owner?: object;
}

export interface Work {
  /** Aborts when this source's work should give up. */
  readonly signal: AbortSignal;

  /**
   * Calls `task`, and counts it as running until its promise settles. The result and the error
   * stay the caller's. A rejection after `signal` has aborted is reported as work that was cut.
   */
  run<T>(unit: Unit, task: () => T): T;

  /** The same for work whose end is an event. Call the result once, with whether it failed. */
  begin(unit: Unit): (hasFailed?: boolean) => void;

  /** Resolves when the running work has ended, or is no longer awaited. */
  settled(): Promise<void>;
}

export interface Unit {
  /** For logs and the report, so it must hold no payload. */
  readonly name: string;
  /** Returns the work to where it came from. Called if it still runs when the process ends. */
  requeue?(): unknown;
}

export interface Resource extends Closable {
  readonly phase: 'connections' | 'database';
  /** Names what still uses it. The close waits for that, for half of its time at most. */
  busy?(): string[];
  /** Fields whose content it closes itself, and which are therefore no longer searched. */
  readonly owns?: readonly (readonly [owner: object, field: string])[];
  /** Methods that would close it too early. A call while Nest's hooks run is put off until `phase`. */
  readonly replaces?: readonly (readonly [target: object, method: string])[];
  /** Runs in place of a call that is put off. The hook waits for it, for 2 s at most. */
  onEarlyClose?(method: string, args: unknown[]): unknown;
  /**
   * For what is the app's to close. It closes at `phase` only if a hook has asked for that, and an
   * error is then no fault. Otherwise it closes after `onReport`, if the process is ending.
   */
  readonly onlyIfAsked?: boolean;
  /** Runs in place of `close` when nobody has asked. While work that overran still runs, it must stay open. */
  closeUnasked?(mustStayOpen: boolean): unknown;
}

export interface Sink {
  readonly name: string;
  /**
   * `telemetry`, the default, flushes at that phase, and again at the end if a fault came since.
   * `report` flushes once, after the last step. `exit` does so after the last log line, and only if
   * the process is ending.
   */
  readonly at?: 'telemetry' | 'report' | 'exit';
  readonly waitsFor?: string;
  /** Hears of each drain that failed or overran, and of each tracked promise that was rejected. */
  onFault?(name: string, error: unknown): void;
  /** `report` is the shutdown's so far. */
  flush(signal: AbortSignal, report: ShutdownReport): unknown;
}
