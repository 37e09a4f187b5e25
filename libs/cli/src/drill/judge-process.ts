import { constants } from 'node:os';
import { describeFault } from '../../../kit/src/describe.js';
import { OR_USE_EXEC, START_NODE_ITSELF } from '../../../shutdown/src/process/start-commands.js';
import type { ShutdownReport } from '../../../kit/src/contract/report.js';
import type { Drill } from './arguments.js';
import { ADD_MODULE, type Failure, type Findings, type Observed } from './findings.js';

type Given = Pick<Drill, 'signal' | 'windowMs' | 'urls'>;

const UNWRAP = `${START_NODE_ITSELF} ${OR_USE_EXEC}`;

export function reportsOf({ apps }: Observed): ShutdownReport[] {
  return apps.flatMap(({ report }) => report ?? []);
}

/** Why the app never began to drain, if that is so. */
function unheard({ signal, urls }: Given, observed: Observed): Failure | undefined {
  const { apps, pid, exit, hadChildren, wasKilled } = observed;
  const swallowed = `${signal} never reached the app: a wrapper such as npm start or a shell swallowed it.`;
  // Beside an app that drains, one that listens to no signal is a helper, as in a sandboxed job.
  const someDrain = apps.some(({ isDraining }) => isDraining);
  const deaf = apps.find(
    (app) => app.isBooted && !app.isDraining && (app.hearsSignals ?? !someDrain),
  );
  if (deaf && !deaf.hearsSignals) {
    const cause = `The app (pid ${deaf.pid}) has ShutdownModule, but listens to no signal.`;
    return { kind: 'no-drain', cause, fix: 'Call app.enableShutdownHooks() in main.ts.' };
  }
  if (deaf?.pid === pid) {
    const cause = `The app did not drain on ${signal}.`;
    return { kind: 'no-drain', cause, fix: `Pass '${signal}' to app.enableShutdownHooks().` };
  }
  if (deaf)
    return {
      kind: 'swallowed-signal',
      cause: swallowed,
      fix: `${UNWRAP} A cluster's primary must pass the signal on.`,
    };
  if (apps.length > 0) return undefined;
  if (hadChildren && (wasKilled || exit.survivors.length > 0))
    return { kind: 'swallowed-signal', cause: swallowed, fix: UNWRAP };
  const cause = 'The app wrote no report, and without --url there is nothing else to judge.';
  return urls.length === 0 ? { kind: 'no-drain', cause, fix: ADD_MODULE } : undefined;
}

function killed(
  { windowMs }: Given,
  { apps, exit, pid, wasKilled }: Observed,
): Failure | undefined {
  const cutOff = apps.find(({ isDraining, report }) => isDraining && !report);
  const waiting = cutOff?.waitingFor ? `, waiting for ${cutOff.waitingFor}` : '';
  if (wasKilled) {
    return {
      kind: 'killed',
      cause: `The app was killed at the end of the ${windowMs} ms window${waiting}.`,
      fix:
        apps.length > 0
          ? "Keep graceMs plus forceExitMarginMs below the platform's window, or widen the window."
          : ADD_MODULE,
    };
  }
  if (!cutOff) return undefined;
  const cause = `The app (pid ${cutOff.pid}) began to drain, and was ended before it had finished${waiting}.`;
  // When PID 1 exits, the kernel kills all that is left.
  if (exit.survivors.includes(cutOff.pid) || (pid === 1 && cutOff.pid !== 1))
    return { kind: 'killed', cause, fix: `Its wrapper exited first. Make it wait. ${UNWRAP}` };
  const fix =
    cutOff.pid === pid
      ? 'Find what killed it, such as another signal listener or a lack of memory.'
      : 'Make its supervisor wait longer than graceMs plus forceExitMarginMs. In pm2 that is kill_timeout.';
  return { kind: 'killed', cause, fix };
}

function failedDrains(reports: ShutdownReport[]): Failure[] {
  const faults = reports
    .flatMap(({ phases }) => phases.flatMap(({ drains }) => drains))
    .filter(({ status }) => status !== 'done');
  const failures = faults.map((fault): Failure => {
    const fix = fault.error
      ? "Mend that error; the app's log has its stack."
      : 'Make it end sooner (it can watch deadlineSignal), or raise its timeoutMs or graceMs.';
    return { kind: 'drain', cause: `${describeFault(fault)}.`, fix };
  });
  // Each worker of a cluster may have the same.
  return [...new Map(failures.map((failure) => [failure.cause, failure])).values()];
}

/** Judges how each process of the app ended. */
export function judgeProcess(drill: Given, observed: Observed): Findings {
  const { exit, apps, pid } = observed;
  const reports = reportsOf(observed);
  const failures = failedDrains(reports);
  const fatal = unheard(drill, observed) ?? killed(drill, observed);
  if (fatal) return { failures: [fatal, ...failures], notes: [] };

  if (exit.survivors.length > 0) {
    const cause = `The started process left others running (pid ${exit.survivors.join(', ')}).`;
    const fix = reports.length > 0 ? 'End child processes in a drain, and wait for them.' : UNWRAP;
    failures.push({ kind: 'left-behind', cause, fix });
  }
  if (exit.code === 0 || exit.signal === drill.signal || reports.some(({ ok }) => !ok))
    return { failures, notes: [] };

  const ending = exit.signal ?? `code ${exit.code}`;
  const isWrapped = apps.length > 0 && apps.every((app) => app.pid !== pid);
  const wrapper = `The app drained cleanly, but the script or wrapper that started it ended with ${ending}.`;
  if (isWrapped && exit.code === 128 + constants.signals[drill.signal as NodeJS.Signals])
    return {
      failures,
      notes: [`${wrapper} With "exec node", the platform would see the app's own code.`],
    };
  const lastLine = exit.output.trimEnd().split('\n').at(-1) || '(none)';
  failures.push({
    kind: 'exit-code',
    cause: `${isWrapped ? wrapper : `The app ended with ${ending}.`} Its last line: ${lastLine}`,
    fix: isWrapped ? UNWRAP : reports.length > 0 ? "Read the app's log." : ADD_MODULE,
  });
  return { failures, notes: [] };
}
