/**
 * How a shutdown ends. The process goes on after a `close`. It ends for a watcher's `restart`, for an
 * `interrupt` by Ctrl+C in a terminal, and for a `deploy`, which is anything else.
 */
export type Ending = 'close' | 'restart' | 'interrupt' | 'deploy';

/** Where an app stands. */
export interface State {
  /** It is `called off` if a signal came first, and `main.ts` did not go on to init the app. */
  readonly boot: 'not started' | 'running' | 'booted' | 'failed' | 'called off';
  /** It is at `hooks` while Nest's shutdown hooks run, and `closing` after the last of them. */
  readonly shutdown: 'not started' | 'draining' | 'hooks' | 'closing';
  /** Missing until the shutdown begins. A `close` becomes another ending if a signal comes during it. */
  readonly ending: Ending | undefined;
  /** Whether a shutdown has begun after which the process exits. */
  readonly endsProcess: boolean;
}
