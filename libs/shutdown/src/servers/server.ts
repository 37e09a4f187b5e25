import type { Drain, Place } from '../engine/drain.js';
import type { WorkGroup } from '../engine/ledger.js';
import type { ShutdownReport } from '../engine/report.js';
import type { Context, Work } from '../contract/built-in.js';
import type { NestApp } from '../nest/apps.js';
import type { Container } from '../nest/container.js';
import type { Settings } from '../options/settings.js';
import type { Ports } from '../process/ports.js';
import type { Patches } from '../support/patches.js';

/**
 * An integration through which the outside reaches the app. It needs the app itself before init,
 * and steps of its own, so it has a wider interface than the contract's.
 */
export interface Server {
  /** The libraries that it covers, as `disable` knows them. */
  readonly names: readonly string[];
  /** Called once for each container, before its providers exist. */
  create(core: Core): ServerHooks;
}

/** The moments at which a server can act, in the order in which they come. */
export interface ServerHooks {
  /** An app or microservice was constructed. Nothing is bound to its server yet. */
  onApp?(app: NestApp): void;
  /** As `Integration.setup`. */
  setup?(context: Context): void;
  /** A moment after the boot, when `main.ts` has had time to listen. */
  warn?(): void;
  /** Whether the app uses it. */
  bringsWork(): boolean;
  /** The first instant of the shutdown, but never before `setup`. */
  stop?(): void;
  /** Whether a balancer may still send traffic here, so that `delayMs` is needed. */
  listens?(): boolean;
  /** Between Nest's `beforeApplicationShutdown` hooks and its dispose. */
  beforeDispose?(): void;
  /** Adds to the report. */
  annotate?(report: ShutdownReport): void;
  inFlightRequests?(): number;
}

/** A wait for one kind of work. */
export interface Wait extends Place, Pick<Drain, 'name' | 'quiet' | 'timeoutMs' | 'pending'> {
  /** Runs in place of the plain wait, which it is given. */
  run?(settled: () => Promise<void>, time: { signal: AbortSignal; budgetMs: number }): unknown;
}

/** One kind of work in the ledger. */
export interface WorkKind extends Work {
  /** For a hot path that keeps its own entries. */
  readonly group: WorkGroup;
  pending(): string[];
  /** Adds a step that waits for this work, and that names what was cut or has overrun. */
  awaitIn(wait: Wait): void;
}

/** What the shutdown offers to a server. */
export interface Core {
  readonly container: Container;
  /** Undone when `app.close()` ends. */
  readonly patches: Patches;
  readonly ports: Ports;
  /** Final from `onApp` on. */
  readonly settings: Settings;
  readonly disabled: ReadonlySet<string>;
  readonly isBooted: boolean;
  readonly isStopping: boolean;
  /** Whether the process will end with this shutdown. */
  readonly isEnding: boolean;
  /** Whether it will, and not because a watcher restarts it after a save. */
  readonly isDeploy: boolean;
  readonly reason: string;
  /** The time since the shutdown started. */
  readonly elapsedMs: number;
  readonly deadlineSignal: AbortSignal;
  add(drain: Drain): void;
  addWork(): WorkKind;
  /** As `Context.fault`. */
  fault(name: string, error: unknown): void;
}
