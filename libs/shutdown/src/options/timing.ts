import { sum, type Timing } from '../engine/budget.js';
import { PHASE_NAMES, type PhaseName } from '../engine/phase.js';
import { checkKeys, readFiniteMs, readMs, readTimeout } from './checks.js';

const WHERE = 'ShutdownModule';
const KUBERNETES_DELAY_MS = 5_000;
/** These wait for running work, which `graceMs: Infinity` never cuts. */
const WORK_PHASES: readonly PhaseName[] = ['http', 'jobs', 'sockets'];

/** A time, and the option or variable that an error should name for it. */
interface Given {
  field: string;
  ms: number;
}

export function resolveTiming(options: Record<string, unknown>, env: NodeJS.ProcessEnv): Timing {
  const given = (read: typeof readMs, option: string, variable: string): Given | undefined => {
    const fromOption = read(WHERE, option, options[option]);
    const fromEnv = read(WHERE, variable, env[variable]);
    if (fromEnv !== undefined) return { field: variable, ms: fromEnv };
    return fromOption === undefined ? undefined : { field: option, ms: fromOption };
  };

  const grace = given(readMs, 'graceMs', 'SHUTDOWN_GRACE_MS') ?? { field: 'graceMs', ms: 25_000 };
  refuseSeconds(grace);
  const delay = given(readFiniteMs, 'delayMs', 'SHUTDOWN_DELAY_MS');
  const phaseTimeouts = readPhases(options.phases ?? {}, grace.ms);

  const claims = Object.entries(phaseTimeouts).map(([phase, ms]) => ({
    field: `phases.${phase}.timeoutMs`,
    ms,
  }));
  if (delay?.ms) claims.unshift(delay);
  const freeMs = grace.ms - sum(claims.map(({ ms }) => ms));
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
  return { graceMs: grace.ms, delayMs: delay?.ms ?? platformDelayMs, phaseTimeouts };
}

/** Platforms count their windows in seconds, so that is the likely slip. Tests may go lower. */
function refuseSeconds({ field, ms }: Given): void {
  if (ms >= (field === 'graceMs' ? 200 : 1_000)) return;
  const fix = ms > 0 ? `For ${ms} seconds, write ${ms * 1_000}.` : 'For no limit, write Infinity.';
  throw new Error(`${WHERE}: ${field} (${ms}) is in milliseconds, too short for a drain. ${fix}`);
}

function readPhases(value: unknown, graceMs: number): Timing['phaseTimeouts'] {
  const phases = checkKeys(WHERE, 'phase', value, PHASE_NAMES);
  const timeouts: Partial<Record<PhaseName, number>> = {};
  for (const name of PHASE_NAMES) {
    const where = `${WHERE}, in phases.${name}`;
    const { timeoutMs } = checkKeys(where, 'option', phases[name] ?? {}, ['timeoutMs']);
    const ms = readTimeout(WHERE, `phases.${name}.timeoutMs`, timeoutMs);
    if (ms === undefined || (graceMs === Infinity && WORK_PHASES.includes(name))) continue;
    timeouts[name] = ms;
  }
  return timeouts;
}
