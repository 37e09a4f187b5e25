import type { ModulesContainer } from '@nestjs/core';
import type { Drain } from '../engine/drain.js';
import type { ShutdownReport } from '../engine/report.js';
import type { NestApp } from '../nest/apps.js';
import type { Patches } from '../support/patches.js';
import type { ProviderIndex } from '../nest/providers.js';
import type { Settings } from '../options/settings.js';
import type { Ports } from '../process/ports.js';

/** What the shutdown offers to an integration. */
export interface Host {
  readonly modules: ModulesContainer;
  /** Undone when `app.close()` ends. */
  readonly patches: Patches;
  /** Final from `Integration.meet` on. */
  readonly settings: Settings;
  readonly isBooted: boolean;
  readonly isStopping: boolean;
  /** Whether the process will end with this shutdown. */
  readonly isEnding: boolean;
  /** Whether it will, and not because a watcher restarts it after a save. */
  readonly isDeploy: boolean;
  readonly ports: Ports;
  readonly reason: string;
  /** The time since the shutdown started. */
  readonly elapsedMs: number;
  readonly deadlineSignal: AbortSignal;
  add(drain: Drain): void;
  /** Takes a hook out of Nest's chain, because a drain does its work at another priority. */
  claimHook(instance: object, hook: string): void;
  /** Makes the running shutdown not `ok`. */
  fail(name: string, error: unknown): void;
  /** Hands an error to the integrations that report errors. */
  capture(error: unknown): void;
}

/** The moments at which an integration can act, in the order in which they come. */
export interface Integration {
  /** An app or microservice was constructed. Nothing is bound to its server yet. */
  meet?(app: NestApp): void;
  /** Once, before any `onModuleInit`. An error fails the boot. */
  discover?(providers: ProviderIndex): void;
  /** After `discover`, once the pid file is held. */
  start?(): void;
  /** The first instant of the shutdown, but never before `discover`. */
  stop?(): void;
  /** Whether a balancer may still send traffic here, so that `delayMs` is needed. */
  listens?(): boolean;
  /** The named drain failed, or other work did. */
  capture?(error: unknown, drain?: string): void;
  /** Between Nest's `beforeApplicationShutdown` hooks and its dispose. */
  beforeDispose?(): void;
  /** Adds to the report. */
  annotate?(report: ShutdownReport): void;
  /** Work for after the last step, such as an export of the report. */
  afterSteps?(report: ShutdownReport): Pick<Drain, 'name' | 'run'> | undefined;
  /** Just before the process ends, for a second at most. Not under `app.close()`. */
  lastAct?(): Promise<unknown>;
}

/** How long a connection gets to close politely, so that a dead server cannot use up the window. */
export const CLOSE_CAP_MS = 1_000;

/** How long work that was on the wire at the signal may take to arrive, for the same reason. */
export const LAST_DELIVERY_CAP_MS = 500;
