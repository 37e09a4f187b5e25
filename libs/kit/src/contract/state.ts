/** Where an app stands. The three vary independently. */
export interface State {
  /** It is `called off` if a signal came first, and `main.ts` did not go on to init the app. */
  readonly boot: 'not started' | 'running' | 'booted' | 'failed' | 'called off';
  /** It is at `hooks` while Nest's shutdown hooks run, and `closing` after the last of them. */
  readonly shutdown: 'not started' | 'draining' | 'hooks' | 'closing';
  /**
   * The process goes on after a `close`. It ends for a watcher's `restart`, for an `interrupt` by
   * Ctrl+C in a terminal, and for a `deploy`, which is anything else.
   */
  readonly ending: 'close' | 'restart' | 'interrupt' | 'deploy';
}
