// The public contract, with what only this package's own integrations may do.
import type { EventEmitter } from 'node:events';
import type { ShutdownReport } from './report.js';
import type { Wait } from '../wait.js';
import type * as Public from './integration.js';
import type { State } from './state.js';

export type { ShutdownReport };
export type Unit = Public.Unit;

export interface Integration {
  readonly name: string;
  setup(context: Context): void;
  /**
   * Replaces the factory of each provider whose token starts with the prefix, before it runs. For
   * what a factory starts and keeps to itself.
   */
  readonly factories?: {
    readonly tokenPrefix: string;
    readonly wrap: (
      factory: (options: never) => object,
      token: string,
    ) => (options: never) => object;
  };
}

export interface Context extends Public.Context {
  readonly state: State;
  readonly wait: Wait;
  each<T extends object>(
    match: Match<T>,
    adopt: (instance: T, label: string, found: Found) => void,
  ): void;
  source(source: Source): Work;
  resource(resource: Resource): void;
  sink(sink: Sink): void;
  /** Offers an object that lies deeper, such as the pool inside an ORM, to every integration. */
  expose(instance: object, label: string): void;
  /** Listens to an event until the app has closed. */
  listen(emitter: EventEmitter, event: string, listener: (...args: never[]) => unknown): void;
  /** Dates a use that begins now. */
  use(name: string): Use;
  /** Calls back at the first instant of a shutdown. `whenWorkEnds` resolves when all that runs then has ended. */
  atSignal(callback: (whenWorkEnds: () => Promise<void>) => void): void;
  /** Makes the delay at least this long, as the named option of another library asks. */
  delay(option: string, ms: number): void;
  /**
   * For a call that is put off. If it comes from a signal listener that may exit once it resolves,
   * this is a promise for the moment when an exit can do no harm.
   */
  whenListenerMayExit(): Promise<void> | undefined;
}

/** Which methods of a provider are a library's handlers. */
export interface Handlers {
  /** The metadata key that its decorator puts on them. */
  readonly methodKey?: string;
  /** Or the key that it puts on their class, with the method's name. */
  readonly byClassKey?: Readonly<Record<string, string>>;
}

export interface Found {
  readonly isProvider: boolean;
  /** Whether it is only the empty object that Nest keeps in place of a request-scoped provider. */
  readonly isRequestScoped: boolean;
}

export interface Match<T> extends Public.Match<T> {
  /** The library's version, for the warning about a missing member. */
  version?(instance: T): string | undefined;
  /** Where to look in place of the providers, for a library that keeps its state in a global. */
  in?(): Iterable<object>;
  /** Also finds the empty object that Nest keeps in place of a request-scoped provider. */
  readonly requestScoped?: boolean;
  /**
   * Adopts what an init hook makes before the boot has ended: at the hook's first `await` and at
   * its end, and with `at once` also as it is assigned to an empty field.
   */
  readonly duringInit?: 'between steps' | 'at once';
}

export interface Closable extends Public.Closable {
  /** What a close that times out was waiting for, such as `an answer from Redis`. */
  readonly waitsFor?: string;
}

export interface Source extends Public.Source, Closable {
  /** The provider whose `@DrainPriority` says when, and for how long, this work is awaited. */
  readonly owner?: object;
  /** Each call of these is its work: on the `owner`, or without one on every provider, as a listener. */
  readonly handlers?: Handlers;
  /** How many pieces are running, for a source that registers its work only from its stop on. */
  countRunning?(): number;
}

export interface Work extends Public.Work {
  /** Aborts when this source's work should give up. */
  readonly signal: AbortSignal;
  /** As `run`, for work whose end is an event. */
  begin(unit: Unit): { end(hasFailed?: boolean): void };
  /** Resolves when the running work has ended, or is no longer awaited. */
  settled(): Promise<void>;
}

/** One use of a store: a connection that is checked out, or a call that is running. */
export interface Use {
  readonly name: string;
  /** It is not work if it began during the boot, and may be endless if it is older than `graceMs`. */
  readonly beganAt: number | 'boot';
}

export interface Resource extends Public.Resource, Closable {
  /** For a close that needs more than its phase's cap. Unlike `timeoutMs`, it does not cap a deploy's wait for `busy`. */
  readonly closeMs?: number;
  /** Fields whose content it closes itself, and which are therefore no longer searched. */
  readonly owns?: readonly (readonly [owner: object, field: string])[];
  /** Each is the same object for as long as it lasts. `busy` is for what is work whenever it began, such as a queue. */
  uses?(): Iterable<Use>;
  /**
   * Whether a hook's close goes through at once, since no later hook could use the connection.
   * With `cut`, that close could never end, and a cut takes its place.
   */
  closesAtOnce?(method: string, args: unknown[]): boolean | 'cut';
  /** Called as a hook's close is put off, and with `true` as that call returns. */
  onCloseDeferred?(hasReturned: boolean): void;
  /**
   * For what is the app's to close. At `phase` it closes only if a hook has asked, by that hook's own
   * call unless it has a `close`. If it is idle by then, a close that fails or hangs is no fault.
   * A client that a library was given may be shared with the app, which can use it until the exit.
   */
  readonly closedByApp?: boolean | 'if the process lives on';
  /**
   * For one that nobody has closed. It is called again and again while the process waits for its
   * event loop to empty. It keeps idle connections from holding the process, and leaves them usable.
   */
  unrefIdle?(): void;
  /** Its sockets, if a search of its fields would not find them. They are named after it. */
  sockets?(): unknown[];
}

export interface Sink extends Omit<Public.Sink, 'flush'> {
  /**
   * In place of `Telemetry`. `report` flushes once, after the last step. `exit` does so after the
   * last log line, and only if the process is ending.
   */
  readonly at?: 'report' | 'exit';
  readonly waitsFor?: string;
  /** `report` is the shutdown's so far. `isLast` is false if the process lives on, and may log more. */
  flush(signal: AbortSignal, report: ShutdownReport, isLast: boolean): unknown;
}
