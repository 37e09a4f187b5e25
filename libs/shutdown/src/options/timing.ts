import { sum, type Timing } from '../engine/budget.js';
import { PHASE_NAMES, type PhaseName } from '../../../kit/src/contract/phase.js';
import { checkKeys, readFiniteMs, readMs, readTimeout } from './checks.js';

const WHERE = 'ShutdownModule';
const DEFAULTS = { graceMs: 25_000, marginMs: 2_000 };
/** Its window is fixed at 10 s. */
const ON_CLOUD_RUN = { graceMs: 8_500, marginMs: 1_000 };
const KUBERNETES_DELAY_MS = 5_000;
/** These wait for running work, which `graceMs: Infinity` never cuts. */
const WORK_PHASES: readonly PhaseName[] = ['http', 'jobs', 'sockets'];

/** A time, and the option or variable that an error should name for it. */
interface Given {
  field: string;
  ms: number;
}

/** Knative sets the same variable, and has the window of Kubernetes. */
export function isCloudRun(env: NodeJS.ProcessEnv): boolean {
  return (
    Boolean(env.K_SERVICE || env.CLOUD_RUN_JOB || env.CLOUD_RUN_WORKER_POOL) &&
    !env.KUBERNETES_SERVICE_HOST
  );
}

export function resolveTiming(
  options: Record<string, unknown>,
  env: NodeJS.ProcessEnv,
): Timing & { forceExitMarginMs: number } {
  const given = (read: typeof readMs, option: string, variable: string): Given | undefined => {
    const fromOption = read(WHERE, option, options[option]);
    const fromEnv = read(WHERE, variable, env[variable]);
    if (fromEnv !== undefined) return { field: variable, ms: fromEnv };
    return fromOption === undefined ? undefined : { field: option, ms: fromOption };
  };

  const givenGrace = given(readMs, 'graceMs', 'SHUTDOWN_GRACE_MS');
  if (givenGrace) refuseSeconds(givenGrace);
  const delay = given(readFiniteMs, 'delayMs', 'SHUTDOWN_DELAY_MS');
  const phaseTimeouts = readPhases(options.phases ?? {}, givenGrace?.ms === Infinity);

  const claims = Object.entries(phaseTimeouts).map(([phase, ms]) => ({
    field: `phases.${phase}.timeoutMs`,
    ms,
  }));
  if (delay?.ms) claims.unshift(delay);
  const claimedMs = sum(claims.map(({ ms }) => ms));
  // Timeouts that cannot fit in Cloud Run's window get the warning at boot, and do not fail it.
  const defaults = isCloudRun(env) && claimedMs < ON_CLOUD_RUN.graceMs ? ON_CLOUD_RUN : DEFAULTS;
  const grace = givenGrace ?? { field: 'graceMs', ms: defaults.graceMs };
  const freeMs = grace.ms - claimedMs;
  if (freeMs <= 0) {
    const listed = claims.map(({ field, ms }) => `${field} (${ms})`).join(' + ');
    const fields = claims.map(({ field }) => field).join(' or ');
    throw new Error(
      `${WHERE}: ${listed} leaves no time to drain within ${grace.field} (${grace.ms}). ` +
        `Lower ${fields} or raise ${grace.field}.`,
    );
  }

  const platformDelayMs = env.KUBERNETES_SERVICE_HOST
    ? Math.min(KUBERNETES_DELAY_MS, Math.floor(freeMs / 2))
    : 0;
  const forceExitMarginMs =
    readFiniteMs(WHERE, 'forceExitMarginMs', options.forceExitMarginMs) ?? defaults.marginMs;
  return {
    graceMs: grace.ms,
    delayMs: delay?.ms ?? platformDelayMs,
    phaseTimeouts,
    forceExitMarginMs,
  };
}

/** Platforms count their windows in seconds, so that is the likely slip. Tests may go lower. */
function refuseSeconds({ field, ms }: Given): void {
  if (ms >= (field === 'graceMs' ? 200 : 1_000)) return;
  const fix = ms > 0 ? `For ${ms} seconds, write ${ms * 1_000}.` : 'For no limit, write Infinity.';
  throw new Error(`${WHERE}: ${field} (${ms}) is in milliseconds, too short for a drain. ${fix}`);
}

function readPhases(value: unknown, hasNoLimit: boolean): Timing['phaseTimeouts'] {
  const phases = checkKeys(WHERE, 'phase', value, PHASE_NAMES);
  const timeouts: Partial<Record<PhaseName, number>> = {};
  for (const name of PHASE_NAMES) {
    const where = `${WHERE}, in phases.${name}`;
    const { timeoutMs } = checkKeys(where, 'option', phases[name] ?? {}, ['timeoutMs']);
    const ms = readTimeout(WHERE, `phases.${name}.timeoutMs`, timeoutMs);
    if (ms === undefined || (hasNoLimit && WORK_PHASES.includes(name))) continue;
    timeouts[name] = ms;
  }
  return timeouts;
}
