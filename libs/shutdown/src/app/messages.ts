import { hookBudget, HOOKS } from '../engine/budget.js';
import { Turn, type Drain } from '../engine/drain.js';
import { Phase, phaseOf } from '../engine/phase.js';
import { describePending, type DrainReport, type ShutdownReport } from '../engine/report.js';
import type { Runner } from '../engine/runner.js';
import { isMinified } from '../nest/apps.js';
import { secondsHint } from '../options/checks.js';
import type { Settings } from '../options/settings.js';
import { shortWindow } from '../process/hazards.js';

function seconds(ms: number): string {
  return `${Number((ms / 1_000).toFixed(2))} s`;
}

function listPending(pending: DrainReport['pending']): string {
  if (!pending) return '';
  const more = pending.count - pending.items.length;
  return ` (${pending.items.join(', ')}${more > 0 ? ` and ${more} more` : ''})`;
}

/** How long each kind of work may take, from the end of the delay, if nothing before it is slow. */
function describeLimits(runner: Runner, settings: Settings): string {
  const budgetAt = (priority: number): number | undefined =>
    runner.budgetAt({ priority, turn: Turn.BuiltIn }, settings);
  const limits = Object.entries({
    'a request': budgetAt(Phase.Http),
    'a job': budgetAt(Phase.Jobs),
    'a hook': hookBudget(budgetAt(HOOKS.priority) ?? 0),
  }).flatMap(([what, ms]) => (ms ? `${what} may take ${seconds(Math.floor(ms / 100) * 100)}` : []));
  return `After the delay, ${limits.join(', ')}.`;
}

export function describePlan(runner: Runner, settings: Settings, seesWork: boolean): string {
  const { graceMs, delayMs, forceExitMarginMs, phaseTimeouts } = settings;
  const phases = new Map<keyof typeof phaseTimeouts, string[]>();
  for (const { name, priority, quiet } of runner.plan) {
    if (quiet && name !== 'Nest hooks') continue;
    const names = phases.get(phaseOf(priority)) ?? [];
    phases.set(phaseOf(priority), names);
    names.push(name);
  }
  const steps = [...phases].map(([phase, names]) => {
    const timeoutMs = phaseTimeouts[phase];
    const cap = timeoutMs === undefined ? '' : ` for ${seconds(timeoutMs)}`;
    return `${phase}${cap}${listPending(describePending([...new Set(names)]))}`;
  });
  const window =
    graceMs === Infinity
      ? 'There is no time limit, so the platform must never kill this process.'
      : `The grace is ${seconds(graceMs)}, so the platform must allow more than ` +
        `${seconds(graceMs + forceExitMarginMs)} before it kills. ${describeLimits(runner, settings)}`;
  const blind = seesWork
    ? ''
    : ' No server, worker or other source of work was found, so a signal ends this app at once. ' +
      'If it is a script, pass its main promise to ShutdownService.track().';
  return `Shutdown plan: delay ${seconds(delayMs)} > ${steps.join(' > ')}. ${window}${blind}`;
}

/** Settings that work, but likely not as they were meant to. */
export function bootWarnings(settings: Settings): string[] {
  const { delayMs, streamGraceMs, phaseTimeouts } = settings;
  const phases = Object.entries(phaseTimeouts).map(
    ([name, ms]) => [`phases.${name}.timeoutMs`, ms] as const,
  );
  const hints = [...Object.entries({ delayMs, streamGraceMs }), ...phases].flatMap(
    ([field, ms]) => secondsHint(field, ms) ?? [],
  );
  const minified =
    "This bundle's classes are renamed, so logs will name them wrongly, and BullMQ's and Sentry's " +
    'errors may be misread. Turn on keepNames (esbuild) or keep_classnames and keep_fnames (terser).';
  return hints.concat(isMinified() ? minified : [], shortWindow(settings, process.env) ?? []);
}

export function describeRunning(running: readonly Drain[]): string {
  const named = running.flatMap((drain) => {
    const { name, quiet, onlyWaits } = drain;
    const items = drain.pending?.() ?? [];
    const isIdle = quiet && onlyWaits && items.length === 0 && running.length > 1;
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

/** `delayMs` is undefined when this shutdown could not have had one. */
export function describeEnd(report: ShutdownReport, delayMs: number | undefined): string {
  const { unfinished } = report;
  const drains = report.phases.flatMap((phase) => phase.drains);
  const faults = drains.filter(({ status }) => status !== 'done');
  const named = describePending(faults.map(({ name, status }) => `${name} ${status}`));
  const outcome = report.ok
    ? `Shutdown complete in ${seconds(report.durationMs)}: ${drains.length} drains done.`
    : `Shutdown incomplete after ${seconds(report.durationMs)}: ` +
      `${faults.length} of ${drains.length} drains did not finish${listPending(named)}.`;
  const summary = unfinished
    ? `${outcome} Work that nothing awaits is still running${listPending(unfinished)}.`
    : outcome;

  const { refused = 0, lastRequestAfterMs: lastMs = null } = report.http ?? {};
  if (delayMs === undefined || lastMs === null) return summary;
  // An idle app closes its listener right after Intake, so late traffic may get no 503 at all.
  if (refused === 0 && lastMs < delayMs * 0.9) return summary;
  return (
    `${summary} Traffic was still coming when the delay ended: ${refused} got 503, and the last ` +
    `request came ${lastMs} ms after the signal. Raise delayMs (now ${delayMs}).`
  );
}
