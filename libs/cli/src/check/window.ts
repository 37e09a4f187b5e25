// Does the platform wait long enough?
import { seconds } from '../../../kit/src/describe.js';
import { resolveTiming } from '../../../shutdown/src/options/timing.js';
import {
  GRACE_VARIABLE,
  type Container,
  type Finding,
  type Variables,
  type Window,
} from './model.js';

/** A window that is advised has this much to spare. */
const SPARE_SECONDS = 3;

/** The longest that a shutdown may take, by the module's own rules, or the finding that says why that is not known. */
export type Need = { ms: number; reason: string } | Omit<Finding, 'subject'>;

export function needOf(variables: Variables, graceMs: number | undefined): Need {
  const given = variables.get(GRACE_VARIABLE);
  if (given && given.value === undefined)
    return {
      ...given.at,
      level: 'note',
      message: `The window was not checked. The files do not show the value of ${GRACE_VARIABLE}.`,
    };
  try {
    const timing = resolveTiming({ graceMs }, { [GRACE_VARIABLE]: given?.value });
    const source = given?.value?.trim()
      ? GRACE_VARIABLE
      : graceMs === undefined
        ? 'the default graceMs'
        : '--grace-ms';
    return {
      ms: timing.graceMs + timing.forceExitMarginMs,
      reason: `${source} and a margin of ${seconds(timing.forceExitMarginMs)}`,
    };
  } catch (error) {
    if (!given) throw error;
    return {
      ...given.at,
      level: 'failure',
      message: `The app will not boot. ${(error as Error).message}`,
    };
  }
}

function judge(window: Window, need: Need, container: Container): Omit<Finding, 'subject'> {
  const { setting, at, ms, preStop, misplacedAt, maxSeconds = Infinity } = window;
  const preStopMs = typeof preStop?.value === 'number' ? preStop.value : 0;
  const wanted = 'ms' in need ? Math.ceil((need.ms + preStopMs) / 1_000) + SPARE_SECONDS : 30;
  const fits = Number.isFinite(wanted) && wanted <= maxSeconds;
  const lowerGrace = `${GRACE_VARIABLE}=${(Math.min(maxSeconds, 30) - 5) * 1_000}`;
  const fixes = [
    {
      ...at,
      text: fits
        ? window.write(wanted)
        : `${window.write(Math.min(maxSeconds, 30))}, with ${lowerGrace}`,
    },
  ];

  if (misplacedAt)
    return {
      ...misplacedAt,
      level: 'failure',
      message: `${setting} is ignored or refused here. Move it to the ${container.platform === 'ECS' ? 'container definition' : "pod's spec"}.`,
      fixes,
    };
  if (ms === 'invalid')
    return {
      ...at,
      level: 'failure',
      message: `${container.platform} refuses this ${setting}.`,
      fixes,
    };
  if (!('ms' in need)) return need;
  if (ms === 'unknown')
    return {
      ...at,
      level: 'note',
      message: `The window was not checked. The files do not show the value of ${setting}.`,
    };

  const waits = `${container.platform} waits ${seconds(ms)} (${window.isDefault ? `the default of ${setting}` : setting})`;
  const less = preStopMs > 0 ? `, of which preStop takes ${seconds(preStopMs)}` : '';
  const facts = `${waits}${less}, and a shutdown may take ${need.ms === Infinity ? 'any time' : seconds(need.ms)} (${need.reason}).`;
  if (ms - preStopMs <= need.ms)
    return {
      ...at,
      level: 'failure',
      message: `${facts} The app will be killed in mid-drain.`,
      fixes,
    };
  if (preStop?.value === 'unknown')
    return {
      ...preStop.at,
      level: 'note',
      message: `${facts} The time of preStop counts too, and is not known.`,
    };
  if (container.hasHiddenVariables && !need.reason.startsWith(GRACE_VARIABLE))
    return {
      ...at,
      level: 'note',
      message: `${facts} That is enough, unless ${GRACE_VARIABLE} is among the variables that the files do not show.`,
    };
  return { ...at, level: 'pass', message: facts };
}

export function checkWindow(container: Container, need: Need): Finding[] {
  const about = { subject: 'window', container: container.name } as const;
  if (container.window) return [{ ...about, ...judge(container.window, need, container) }];
  if ('level' in need && need.level === 'failure') return [{ ...about, ...need }];
  return [
    {
      ...about,
      ...container.at,
      level: 'note',
      message: 'A Dockerfile has no window. Docker waits only 10 s, unless it is told otherwise.',
    },
  ];
}
