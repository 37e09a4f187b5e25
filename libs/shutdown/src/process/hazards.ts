// What, outside the app, will defeat its drain. Each check returns its warning.
import type { Settings } from '../options/settings.js';
import { isCloudRun } from '../options/timing.js';
import { PM2_WINDOW_MS } from './start-commands.js';

const CLOUD_RUN_WINDOW_MS = 10_000;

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
