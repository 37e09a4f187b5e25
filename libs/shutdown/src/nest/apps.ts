import { Logger } from '@nestjs/common';
import { NestApplicationContext } from '@nestjs/core';
import { Patches, type AnyFunction } from '../../../kit/src/patches.js';

/**
 * An HTTP app, microservice, application context or testing module, with the protected members
 * that this library relies on. They are the same on Nest 10, 11 and 12.
 */
export interface NestApp {
  readonly container: object;
  readonly appOptions?: {
    return503OnClosing?: boolean;
    forceCloseConnections?: boolean;
    logger?: unknown;
  };
  /** On a microservice: set once only its transport is left to close. */
  isTerminated?: boolean;
  getMicroservices?(): unknown[];
  listen?(...args: unknown[]): Promise<unknown>;
  close(signal?: string): Promise<void>;
  listenToShutdownSignals(signals: string[], options?: unknown): void;
  callInitHook(): Promise<void>;
  callBootstrapHook(): Promise<void>;
  callDestroyHook(): Promise<void>;
  callBeforeShutdownHook(signal?: string): Promise<void>;
  dispose(): Promise<void>;
  callShutdownHook(signal?: string): Promise<void>;
}

/** An app calls one of these before it does anything else, the first from its constructor. */
const FIRST_CALLS = ['selectContextModule', 'init', 'enableShutdownHooks', 'close'];
const ANNOUNCED = Symbol('nestjs-drain.announced');

const watchers = new WeakMap<object, (app: NestApp) => void>();
const patches = new Patches();
let watching = 0;

/**
 * Calls back once for each app that is built on `container`. Nest gives a module no reference
 * to its app, so this is the one patch on a shared prototype; it goes with the last watcher.
 */
export function watchApps(container: object, onApp: (app: NestApp) => void): () => void {
  watchers.set(container, onApp);
  if (watching++ === 0) FIRST_CALLS.forEach(announceOnCall);
  return () => {
    if (watchers.delete(container) && --watching === 0) patches.restore();
  };
}

function announceOnCall(method: string): void {
  const { prototype } = NestApplicationContext;
  const original = Reflect.get(prototype, method) as AnyFunction;
  patches.replace(prototype, method, function (this: NestApp, ...args: unknown[]): unknown {
    const onApp = watchers.get(this.container);
    if (onApp && !(ANNOUNCED in this)) {
      Object.defineProperty(this, ANNOUNCED, {});
      onApp(this);
    }
    return original.apply(this, args) as unknown;
  });
}

/** What the app gave to `useLogger()` or as its `logger` option. */
export function appLogger(): object | undefined {
  return Reflect.get(Logger, 'staticInstanceRef') as object | undefined;
}

/** A minifier has renamed Nest's classes, and so all others too. */
export function isMinified(): boolean {
  return !NestApplicationContext.name.includes('NestApplicationContext');
}

/** Calls back with the signals that `enableShutdownHooks()` is given, and with what adds Nest's own listeners. */
export function onSignalsEnabled(
  app: NestApp,
  patches: Patches,
  callback: (signals: string[], listen: () => void) => void,
): void {
  patches.wrap(
    app,
    'listenToShutdownSignals',
    (listen) => (signals, options) => callback(signals, () => listen(signals, options)),
  );
}

export function isRepl({ appOptions }: NestApp): boolean {
  return (Object(appOptions?.logger) as object).constructor.name === 'ReplLogger';
}

/** Nest's own shutdown, in its four parts. */
export type NestChain = Pick<
  NestApp,
  'callDestroyHook' | 'callBeforeShutdownHook' | 'dispose' | 'callShutdownHook'
>;

/**
 * Makes every way in which Nest shuts `app` down wait for `drain` instead, and returns Nest's
 * own chain for the `Services` step to run. This outlasts the shutdown, since a closed app that is
 * closed again must not repeat its hooks. It is undone if that app listens again.
 */
export function takeOverShutdown(
  app: NestApp,
  drain: (signal?: string) => Promise<void>,
  /** `app.close()` also resolves with this. Nest's own signal listener goes on waiting, or it would end the process. */
  processLivesOn: Promise<void>,
  isConnectedToRunningApp: () => boolean,
): NestChain {
  const chain: NestChain = {
    callDestroyHook: app.callDestroyHook.bind(app),
    callBeforeShutdownHook: app.callBeforeShutdownHook.bind(app),
    dispose: app.dispose.bind(app),
    callShutdownHook: app.callShutdownHook.bind(app),
  };
  const close = app.close.bind(app);
  const listen = app.listen?.bind(app);
  const patches = new Patches();
  let isClosed = false;
  const skip = (): Promise<void> => Promise.resolve();

  patches.replace(app, 'callDestroyHook', () => drain().then(() => (isClosed = true)));
  for (const part of ['callBeforeShutdownHook', 'dispose', 'callShutdownHook']) {
    patches.replace(app, part, skip);
  }
  patches.replace(app, 'close', (signal?: string) => {
    // Closing one microservice of a hybrid app closes its transport alone, as that app's dispose does.
    if (isConnectedToRunningApp()) app.isTerminated = true;
    if (app.isTerminated) return close();
    void drain(signal);
    // Not the app's own close(): a microservice's closes its transport before any hook.
    return Promise.race([NestApplicationContext.prototype.close.call(app, signal), processLivesOn]);
  });
  if (listen) {
    patches.replace(app, 'listen', (...args: unknown[]) => {
      if (isClosed) patches.restore();
      return listen(...args);
    });
  }
  return chain;
}
