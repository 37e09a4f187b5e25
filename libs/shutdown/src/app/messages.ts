import { phaseOf } from '../../../kit/src/contract/phase.js';
import { listPending, seconds } from '../../../kit/src/describe.js';
import type { Drain, Outcome } from '../engine/drain.js';
import { describePending, type ShutdownReport } from '../../../kit/src/contract/report.js';
import { isMinified } from '../nest/apps.js';
import { secondsHint, show } from '../options/checks.js';
import type { Settings } from '../options/settings.js';
import { shortWindow } from '../process/hazards.js';
import type { AppState } from './app-state.js';

/** Settings that work, but likely not as they were meant to. */
export function bootWarnings(settings: Settings): string[] {
  const { delayMs, lingerMs, streamGraceMs, phaseTimeouts } = settings;
  const phases = Object.entries(phaseTimeouts).map(
    ([name, ms]) => [`phases.${name}.timeoutMs`, ms] as const,
  );
  const hints = [...Object.entries({ delayMs, lingerMs, streamGraceMs }), ...phases].flatMap(
    ([field, ms]) => secondsHint(field, ms) ?? [],
  );
  const minified =
    "This bundle's classes are renamed, so logs will name them wrongly, and libraries' " +
    'errors may be misread. Turn on keepNames (esbuild) or keep_classnames and keep_fnames (terser).';
  return hints.concat(isMinified() ? minified : [], shortWindow(settings, process.env) ?? []);
}

export function describeRunning(running: readonly Drain[]): string {
  const named = running.flatMap((drain) => {
    const { name, quiet, isWait } = drain;
    const items = drain.pending?.() ?? [];
    const isIdle = quiet && isWait && items.length === 0 && running.length > 1;
    return isIdle ? [] : name + listPending(describePending(items));
  });
  return named.slice(0, 20).join('; ') || 'the delay';
}

export function describeProgress(running: readonly Drain[], elapsedMs: number): string {
  return `After ${seconds(elapsedMs)}, waiting for ${describeRunning(running)}`;
}

/** What to change about a drain that timed out. */
export function adviseOnTimeout({ report, cap }: Outcome, { settings, delayMs }: AppState): string {
  if (cap === 'fixed')
    return 'Its cap is fixed, so check that what it waits for, such as a server, still answers while the app stops.';
  if (cap === 'timeoutMs') return 'Make it end sooner, or raise its timeoutMs.';
  const phase = phaseOf(report.priority);
  const phaseMs = settings.phaseTimeouts[phase];
  if (phaseMs !== undefined)
    return `Make it end sooner, or raise phases.${phase}.timeoutMs (now ${phaseMs}).`;
  const orDelay = delayMs ? `, or lower delayMs (now ${delayMs})` : '';
  return `Make it end sooner, or raise graceMs (now ${settings.graceMs}) and the platform's window with it${orDelay}.`;
}

/** The name of a store that is kept in a field ends in `Provider.field`. So does that of one in a collection there. */
export function adviseOnUnclosed(name: string, closer: string, isFieldValue: boolean): string {
  const field = isFieldValue && /\s\w+(\.\w+)$/.exec(name)?.[1];
  return field
    ? `Nobody closes ${name}: add "await this${field}.${closer}()" to that provider's onApplicationShutdown.`
    : `Nobody closes ${name}: call its ${closer}() in an onApplicationShutdown.`;
}

export function describeSlowHook(name: string, tookMs: number): string {
  return (
    `${name} took ${seconds(tookMs)}, after the port had closed. If it waits for a balancer, ` +
    'set delayMs in its place. If it deregisters, do that on ShutdownService.stopSignal.'
  );
}

export function describeHooksUnderWork(names: readonly string[]): string {
  return (
    `Hooks ran under work that had overrun, and that has ended since${listPending(describePending(names))}. ` +
    'End a loop on ShutdownService.stopSignal, or raise graceMs.'
  );
}

/** The option as the user should write it, with what it excludes already. */
function exceptLine(calls: readonly string[], { trackProviders }: Settings): string {
  const { except = [], afterHooks = true } = trackProviders ?? {};
  const entries = [...new Set([...except, ...calls])].map((one) =>
    typeof one === 'string' ? show(one) : one.name,
  );
  return `trackProviders: { except: [${entries.join(', ')}]${afterHooks ? ', afterHooks: true' : ''} }`;
}

const listOnce = (names: readonly string[]): string =>
  listPending(describePending([...new Set(names)]));

export function describeHeldByCalls(calls: readonly string[], settings: Settings): string {
  return (
    `Provider calls that nothing awaits hold this deploy${listOnce(calls)}. ` +
    `If they may be cut, set ${exceptLine(calls, settings)}.`
  );
}

/** For the summary. `left` are the provider calls that still run, and `broken` those that rejected under the hooks. */
export function adviseOnCalls(
  left: readonly string[],
  broken: readonly string[],
  settings: Settings,
): string[] {
  return [
    ...(broken.length > 0
      ? [
          `Provider calls rejected once the hooks had begun${listOnce(broken)}. Put @Tracked() on each, so that it ends before the hooks.`,
        ]
      : []),
    ...(left.length > 0
      ? [`If these provider calls may be cut, set ${exceptLine(left, settings)}.`]
      : []),
  ];
}

/** The balancer may have had more to send. `delayMs` is undefined when this shutdown could not have had one. */
function describeLateTraffic(
  { http }: ShutdownReport,
  delayMs: number | undefined,
): string | undefined {
  const { refused = 0, lastRequestAfterMs: lastMs = null } = http ?? {};
  if (delayMs === undefined) return refused > 0 ? `${refused} request(s) got 503.` : undefined;
  // What meets a closed port cannot be counted.
  if (lastMs === null || (refused === 0 && (delayMs === 0 || lastMs < delayMs * 0.9)))
    return undefined;
  return (
    `Traffic was still coming when the delay ended: ${refused > 0 ? `${refused} got 503, and ` : ''}the last ` +
    `request came ${lastMs} ms after the signal. Raise delayMs (now ${delayMs}).`
  );
}

/** The summary. `unclosed` is given if the wait for an empty event loop has run out, and has the advice for each store that may be why. */
export function describeEnd(
  report: ShutdownReport,
  delayMs: number | undefined,
  unclosed: readonly string[] | undefined,
  advice: readonly string[],
): { level: 'info' | 'warn' | 'error'; text: string } {
  const { ok, unfinished, stillOpen } = report;
  const drains = report.phases.flatMap((phase) => phase.drains);
  const faults = drains.filter(({ status }) => status !== 'done');
  const named = describePending(faults.map(({ name, status }) => `${name} ${status}`));
  const outcome = ok
    ? `Shutdown complete in ${seconds(report.durationMs)}: ${drains.length} drains done.`
    : `Shutdown incomplete after ${seconds(report.durationMs)}: ` +
      `${faults.length} of ${drains.length} drains did not finish${listPending(named)}.`;
  const open = stillOpen && `Still open at the exit: ${stillOpen.items.join(', ')}.`;
  const warnings = [
    unfinished &&
      `Work that may be endless was left unfinished${listPending(unfinished)}. ` +
        'End it on ShutdownService.stopSignal, or put @Tracked() on it, or raise lingerMs.',
    ...advice,
    describeLateTraffic(report, delayMs),
    unclosed &&
      open &&
      [
        open,
        ...(unclosed.length > 0
          ? unclosed
          : ['Close that in a hook, or lower lingerMs if it may be cut.']),
      ].join(' '),
  ].filter(Boolean);
  // One query on these serves a whole fleet.
  const facts = `ok=${ok} durationMs=${report.durationMs} faults=${faults.length} unfinished=${unfinished?.count ?? 0}`;
  const text = [outcome, ...warnings, facts].join(' ');
  return { level: !ok ? 'error' : warnings.length > 0 ? 'warn' : 'info', text };
}
