// What, outside the app, will defeat its drain. Each check returns its warning.
import { readFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { isatty } from 'node:tty';
import type { Settings } from '../options/settings.js';
import { isCloudRun } from '../options/timing.js';
import { ancestors, type Ancestor } from './ancestors.js';

const SHELL = /^(a|ba|da|k|z)?sh$/;
/** Set by Heroku, pm2 and systemd, which signal every process of an app. */
const SIGNALS_ALL = ['DYNO', 'pm_id', 'INVOCATION_ID'];
const CLOUD_RUN_WINDOW_MS = 10_000;
const PM2_WINDOW_MS = 1_600;

function scriptOf({ pid, command }: Ancestor): string {
  const [first = ''] = command.slice(1).filter((argument) => !argument.startsWith('-'));
  if (command.some((argument) => /^-[a-z]*c[a-z]*$/.test(argument))) return first;
  try {
    return readFileSync(resolve(`/proc/${pid}/cwd`, first), 'utf8');
  } catch {
    // An interactive shell has none.
    return '';
  }
}

/** A shell passes no signal on, unless its script sets a trap. */
function swallows(ancestor: Ancestor): boolean {
  if (!SHELL.test(basename(ancestor.command[0] ?? ''))) return false;
  const script = scriptOf(ancestor);
  return script !== '' && !/\btrap\b/.test(script);
}

export function swallowedSignal(env: NodeJS.ProcessEnv): string | undefined {
  // Ctrl+C in a terminal reaches every process too.
  if (isatty(0) || SIGNALS_ALL.some((name) => env[name])) return undefined;
  const all = ancestors();
  if (all.some(({ command }) => /\b(dumb-init|tini\S* -\w*g)/.test(command.join(' '))))
    return undefined;
  // Further up, a shell may be what started a test or a supervisor. As PID 1 it gets the signal.
  const shell = all.find((one, index) => (index === 0 || one.pid === 1) && swallows(one));
  if (!shell) return undefined;
  const script = shell === all[0] && env.npm_lifecycle_event;
  return (
    `This app runs under a shell (pid ${shell.pid})${script ? `, from the npm script "${script}"` : ''}, ` +
    'which will not pass SIGTERM on, so nothing would be drained. Start node itself, as in ' +
    'CMD ["node", "dist/main.js"], or put "exec" before it in the script.'
  );
}

const EXITS =
  /\bexit\b(?!\(130\))|process\.abort\(|SIGKILL|(?<![.\w])(?<!function )\w*(shutdown|terminate)\w*\(/i;
/** Libraries exit only if nobody else listens. After `app.close()`, the drain is over. The last is Nest's own. */
const WAITS_ITS_TURN = /\.(listeners|listenerCount)\(|\bapp\w*\.close\(|ERROR_DURING_SHUTDOWN/i;

/** Only its source can say what a listener will do. Most that libraries add do no harm. */
export function exitingListener(listeners: readonly { name: string }[]): string | undefined {
  const found = listeners.find((listener) => {
    const source = Function.prototype.toString.call(listener);
    return (
      (EXITS.test(source) || /^bound .*exit/i.test(listener.name)) && !WAITS_ITS_TURN.test(source)
    );
  });
  if (!found) return undefined;
  return (
    `Another SIGTERM listener${found.name ? ` (${found.name})` : ''} may end the process in mid-drain. ` +
    'Remove it, and move its clean-up into a @DrainPriority method, or into onReport.'
  );
}

export function shortWindow(
  { graceMs, forceExitMarginMs }: Settings,
  env: NodeJS.ProcessEnv,
): string | undefined {
  const neededMs = graceMs + forceExitMarginMs;
  const needs = `but a shutdown may take ${graceMs === Infinity ? 'any time' : `${neededMs} ms`} (graceMs and forceExitMarginMs)`;
  if (isCloudRun(env) && neededMs > CLOUD_RUN_WINDOW_MS) {
    return `Cloud Run kills this app ${CLOUD_RUN_WINDOW_MS} ms after the signal, ${needs}. Set graceMs to 8500 and forceExitMarginMs to 1000.`;
  }
  const railwayMs = 1_000 * (Number(env.RAILWAY_DEPLOYMENT_DRAINING_SECONDS) || 0);
  if (env.RAILWAY_DEPLOYMENT_ID && neededMs > railwayMs) {
    const seconds =
      graceMs === Infinity
        ? 'above graceMs, which needs a limit'
        : `to ${Math.ceil(neededMs / 1_000) + 1}`;
    return `Railway kills this app ${railwayMs} ms after the signal, ${needs}. Set RAILWAY_DEPLOYMENT_DRAINING_SECONDS ${seconds}.`;
  }
  const pm2Ms = Number(env.kill_timeout) || Number(env.PM2_KILL_TIMEOUT) || PM2_WINDOW_MS;
  if (env.pm_id === undefined || neededMs <= pm2Ms) return undefined;
  const fix =
    graceMs === Infinity
      ? 'Give graceMs a limit, and set kill_timeout above it'
      : `Set kill_timeout to ${neededMs + 1_000}`;
  return `pm2 kills this app ${pm2Ms} ms after the signal, ${needs}. ${fix}.`;
}
