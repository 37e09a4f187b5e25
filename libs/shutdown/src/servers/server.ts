import type { Context } from '../../../kit/src/contract/built-in.js';
import type { ServerSlot } from './slots.js';
import type { State } from '../../../kit/src/contract/state.js';
import type { Clock } from '../../../kit/src/clock.js';
import type { Task, Time } from '../engine/drain.js';
import type { ShutdownReport } from '../../../kit/src/contract/report.js';
import type { Wait } from '../../../kit/src/wait.js';
import type { WorkKind } from '../engine/waiting-rules.js';
import type { WorkGroup } from '../engine/work.js';
import type { NestApp } from '../nest/apps.js';
import type { Container, Provider } from '../nest/container.js';
import type { Settings } from '../options/settings.js';
import type { Ports } from '../process/ports.js';
import type { Patches } from '../../../kit/src/patches.js';

/**
 * An integration through which the outside reaches the app. It needs the app itself before init,
 * and slots of its own, so it has a wider interface than the contract's.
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
  /** Awaited before the first init hook. If it rejects, the boot fails. */
  beforeInit?(): Promise<void>;
  /** As `Integration.setup`. */
  setup?(context: Context): void;
  /** The app's creator gets an error, and so may never close it. */
  onBootFailed?(): void;
  /** A moment after the boot, when `main.ts` has had time to listen. */
  warn?(): void;
  /** Whether the app uses it. */
  bringsWork(): boolean;
  /** The first instant of the shutdown, but never before `setup`. */
  stop?(): void;
  /** Whether a balancer may still send traffic here, so that `delayMs` is needed. */
  listens?(): boolean;
  /** For the plan at boot, which comes before `main.ts` listens. Default: `listens`. */
  mayListen?(): boolean;
  /** Whether Nest's dispose runs hooks of the app's own, and so needs a hook's time. */
  hasDisposeHooks?(): boolean;
  /** Adds to the report. */
  annotate?(report: ShutdownReport): void;
  inFlightRequests?(): number;
}

/** A drain that waits for one group of work, and names what overran. */
export interface WorkWait extends Pick<Task, 'name' | 'quiet' | 'timeoutMs'> {
  /** Runs in place of the plain wait, which it is given. */
  run?(settled: () => Promise<void>, time: Time): unknown;
}

/** What a server may do with running work. */
export interface WorkForServers {
  /** For work that belongs to no source. */
  readonly tracked: WorkGroup;
  readonly providerCalls: WorkGroup;
  /** How long this shutdown waits for what may be endless. */
  readonly lingerMs: number;
  /** `needsConnection` is for work that answers over a connection which Nest's dispose would close. */
  addGroup(kind?: WorkKind, options?: { needsConnection: boolean }): WorkGroup;
  /** Resolves when its work has ended, or is no longer awaited. */
  waitFor(group: WorkGroup, timeUp?: AbortSignal): Promise<void>;
  /** The names of its work that is still awaited. */
  pending(group: WorkGroup): string[];
  /** For a wait of a server's own, so that all that may be endless waits together. */
  startLingering(): void;
}

/** What the shutdown offers to a server. */
export interface Core {
  readonly container: Container;
  /** Undone when `app.close()` ends. */
  readonly patches: Patches;
  readonly ports: Ports;
  /** Final from `onApp` on, but for a delay that an integration raises. */
  readonly settings: Settings;
  readonly disabled: ReadonlySet<string>;
  readonly state: State;
  readonly clock: Clock;
  readonly wait: Wait;
  readonly work: WorkForServers;
  readonly waits: {
    /** Adds the step that waits for a group's work, and that names what overruns. */
    add(slot: ServerSlot, group: WorkGroup, wait: WorkWait): void;
  };
  readonly summary: {
    /** How many pieces are running, by kind. */
    counts(): Record<'work' | 'providerCalls' | 'outgoing', number>;
    /** Lists in the report something that may be endless, or harmless, and was ended. */
    listUnfinished(name: string): void;
  };
  readonly hooks: {
    /** Runs the first two hooks of these providers in that slot, and says whether there are any. */
    runEarly(slot: ServerSlot, providers: readonly Provider[]): boolean;
  };
  /** The time since the shutdown started. */
  readonly elapsedMs: number;
  add(slot: ServerSlot, task: Task): void;
  /** As `Context.fault`. */
  fault(name: string, error: unknown): void;
}
