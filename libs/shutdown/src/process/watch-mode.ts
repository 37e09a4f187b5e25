import { ancestors } from './ancestors.js';

/** Tools that restart an app on every save, by their command line. */
const WATCHERS = [/\bnest(\.js)? start\b.* (--watch|-w)\b/, /\btsx\S* watch\b/];
/** Some run this one in production, so it counts only with the signal of its restart. */
const NODEMON = /\bnodemon\b/;

/** The watcher is the parent, or the parent of the shell that it started the app in. */
function startCommands(): string[] {
  const parents = ancestors().slice(0, 2);
  return [
    process.env.npm_lifecycle_script ?? '',
    ...parents.map(({ command }) => command.join(' ')),
  ];
}

/**
 * Tells a restart in development from a deploy. It is made at boot, since the watcher's shell is
 * gone by the time of the signal. That a parent has died says nothing: it happens in production too.
 */
export class WatchMode {
  private readonly commands = startCommands();

  isOn(signal?: string): boolean {
    // `node --watch` sets this variable.
    if (process.env.WATCH_REPORT_DEPENDENCIES) return true;
    const watchers = signal === 'SIGUSR2' ? [...WATCHERS, NODEMON] : WATCHERS;
    return this.commands.some((command) => watchers.some((watcher) => watcher.test(command)));
  }
}
