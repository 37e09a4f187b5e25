import { hookBudget } from '../engine/budget.js';
import { comparePlaces, type Drain } from '../engine/drain.js';
import { phaseOf, type PhaseName } from '../../../kit/src/contract/phase.js';
import { describePending } from '../../../kit/src/contract/report.js';
import { listPending, seconds } from '../../../kit/src/describe.js';
import type { Runner } from '../engine/runner.js';
import type { Settings } from '../options/settings.js';
import { placeOf, type Slot } from './plan.js';

/** Steps that every app or server has, and that so say nothing about this one. */
const ROUTINE: readonly Slot[] = ['intake', 'dropSockets', 'closePorts', 'disconnect', 'dispose'];
const HOOKS: readonly Slot[] = ['firstHooks', 'lastHooks'];

function isIn(slots: readonly Slot[], drain: Drain): boolean {
  return slots.some((slot) => comparePlaces(placeOf(slot), drain) === 0);
}

/** How long the slow part of a phase may take, if nothing before it is slow. */
function describeLimit(
  phase: PhaseName,
  drains: Drain[],
  runner: Runner,
  settings: Settings,
): string {
  const hooks = drains.find((drain) => isIn(HOOKS, drain));
  const slow = hooks ?? drains.find(({ isWait }) => isWait);
  const stepMs = slow && runner.budgetAt(slow, settings);
  const ms = stepMs && hooks ? hookBudget(stepMs) : (stepMs ?? settings.phaseTimeouts[phase]);
  if (ms === undefined || ms === Infinity) return '';
  return `, up to ${seconds(Math.floor(ms / 100) * 100)}${hooks ? ' for a hook' : ''}`;
}

/** The lines that are logged at boot. */
export function describePlan(
  runner: Runner,
  settings: Settings,
  found: { work: boolean; hooks: boolean },
): string[] {
  const { graceMs, delayMs, forceExitMarginMs } = settings;
  const phases = new Map<PhaseName, Drain[]>();
  for (const drain of runner.plan) {
    const isRoutine = isIn(ROUTINE, drain) || drain.name === 'tracked promises';
    if (drain.quiet || isRoutine || (!found.hooks && isIn(HOOKS, drain))) continue;
    const phase = phaseOf(drain.priority);
    phases.set(phase, phases.get(phase) ?? []);
    phases.get(phase)?.push(drain);
  }
  const steps = [...phases].map(([phase, drains]) => {
    const names = describePending([...new Set(drains.map(({ name }) => name))]);
    return `${phase}${listPending(names)}${describeLimit(phase, drains, runner, settings)}`;
  });
  if (delayMs > 0) steps.unshift(`delay of ${seconds(delayMs)}, while it still serves`);
  const lines = [
    graceMs === Infinity
      ? 'Shutdown plan: no time limit, so the platform must never kill this process.'
      : `Shutdown plan: at most ${seconds(graceMs)}, so the platform must allow more than ${seconds(graceMs + forceExitMarginMs)}.`,
    ...steps.map((step, index) => `  ${index + 1}. ${step}`),
  ];
  if (!found.work)
    lines.push(
      '  No server or worker was found. In a script, pass the main promise to ShutdownService.track().',
    );
  return lines;
}
