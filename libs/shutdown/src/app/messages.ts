import type { Drain } from '../engine/drain.js';
import {
  describePending,
  type DrainReport,
  type ShutdownReport,
} from '../../../kit/src/contract/report.js';
import { isMinified } from '../nest/apps.js';
import { secondsHint, show } from '../options/checks.js';
import type { Settings } from '../options/settings.js';
import { shortWindow } from '../process/hazards.js';

export function seconds(ms: number): string {
  return `${Number((ms / 1_000).toFixed(2))} s`;
}

export function listPending(pending: DrainReport['pending']): string {
  if (!pending) return '';
  const more = pending.count - pending.items.length;
  return ` (${pending.items.join(', ')}${more > 0 ? ` and ${more} more` : ''})`;
}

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

export function describeFault({ name, durationMs, error, pending }: DrainReport): string {
  return error
    ? `${name} failed: ${error.message}`
    : `${name} timed out after ${seconds(durationMs)}${listPending(pending)}`;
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

/** The summary. `hasWaitRunOut` is about the wait for the event loop to empty. */
export function describeEnd(
  report: ShutdownReport,
  delayMs: number | undefined,
  hasWaitRunOut: boolean,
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
    hasWaitRunOut && open && `${open} Close that in a hook, or raise lingerMs.`,
  ].filter(Boolean);
  const text = [outcome, ...warnings, !hasWaitRunOut && open].filter(Boolean).join(' ');
  return { level: !ok ? 'error' : warnings.length > 0 ? 'warn' : 'info', text };
}
