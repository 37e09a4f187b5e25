import type { ShutdownReport } from '../../shutdown/src/engine/report.js';
import { describeFault } from '../../shutdown/src/app/messages.js';
import type { AppExit } from '../../testing/src/app-process.js';
import type { Drill } from './arguments.js';
import type { Sent } from './traffic.js';

export interface Observed {
  exit: AppExit;
  wasKilled: boolean;
  hadChildren: boolean;
  /** With times counted from the signal. */
  requests: Sent[];
}

export interface Failure {
  kind:
    | 'late-traffic'
    | 'cut-requests'
    | 'bad-answers'
    | 'swallowed-signal'
    | 'left-behind'
    | 'killed'
    | 'drain'
    | 'exit-code';
  cause: string;
  fix: string;
}

/** What `--json` prints. */
export interface Verdict {
  version: 1;
  pass: boolean;
  signal: string;
  windowMs: number;
  exit: Pick<AppExit, 'code' | 'signal' | 'durationMs'>;
  /** By status or error code. `uncounted` are the refusals that raced the end of the delay. */
  requests: { outcomes: Record<string, number>; uncounted: Record<string, number> };
  failures: Failure[];
  /** What limits the worth of this run. */
  notes: string[];
  report: ShutdownReport | null;
}

/** A request sent this close to the end of the traffic may arrive on either side of the delay's end. */
export const RACE_MS = 50;
const REFUSALS = [503, 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'];
const ADD_MODULE =
  'Import ShutdownModule.forRoot(), and call app.enableShutdownHooks() in main.ts.';

const UNTESTED =
  'No request was running at the signal or came after it, so this proves little. Use a slow route, or --lag-ms.';

export function isSuccess(outcome: number | string): boolean {
  return Number(outcome) >= 200 && Number(outcome) < 400;
}

export function judge(
  drill: Pick<Drill, 'signal' | 'lagMs' | 'windowMs'>,
  observed: Observed,
): Verdict {
  const { code, signal, durationMs, report } = observed.exit;
  const races = ({ sentAt, endedAt, outcome }: Sent): boolean =>
    sentAt >= drill.lagMs - RACE_MS && endedAt >= 0 && REFUSALS.includes(outcome);
  const counted = observed.requests.filter((one) => !races(one));
  const failures = judgeProcess(drill, observed);
  // An app that never heard the signal had its requests cut by the drill's own clean-up.
  if (failures[0]?.kind !== 'swallowed-signal') {
    const failed = counted.filter(({ outcome }) => !isSuccess(outcome));
    failures.push(...judgeRequests(drill.lagMs, failed, report));
  }
  const wasTested = counted.some(({ endedAt }) => endedAt >= 0);
  return {
    version: 1,
    pass: failures.length === 0,
    signal: drill.signal,
    windowMs: drill.windowMs,
    exit: { code, signal, durationMs },
    requests: { outcomes: tally(counted), uncounted: tally(observed.requests.filter(races)) },
    failures,
    notes: wasTested || failures.length > 0 ? [] : [UNTESTED],
    report: report ?? null,
  };
}

function tally(requests: Sent[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { outcome } of requests) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
}

function judgeProcess(
  drill: Pick<Drill, 'signal' | 'windowMs'>,
  { exit, wasKilled, hadChildren }: Observed,
): Failure[] {
  const { code, signal, report, survivors, output } = exit;
  const heard = report !== undefined || output.includes('Shutting down (');
  const unwrap =
    'Start node itself (node dist/main.js), not npm or a shell. In a script, write "exec node dist/main.js".';

  if (hadChildren && !heard && (wasKilled || survivors.length > 0)) {
    const cause = `${drill.signal} never reached the app: a wrapper such as npm start or a shell swallowed it.`;
    return [{ kind: 'swallowed-signal', cause, fix: unwrap }];
  }
  if (wasKilled) {
    const waitingFor = [...output.matchAll(/waiting for (.*)/g)].at(-1)?.[1];
    return [
      {
        kind: 'killed',
        cause: `The app was killed at the end of the ${drill.windowMs} ms window${waitingFor ? `, waiting for ${waitingFor}` : ''}.`,
        fix: heard
          ? "Keep graceMs plus forceExitMarginMs below the platform's window, or widen the window."
          : ADD_MODULE,
      },
    ];
  }

  const failures: Failure[] = [];
  if (survivors.length > 0) {
    const cause = `The started process left others running (pid ${survivors.join(', ')}).`;
    const fix = report ? 'End child processes in a drain, and wait for them.' : unwrap;
    failures.push({ kind: 'left-behind', cause, fix });
  }
  if (code === 0 || signal === drill.signal) return failures;

  const faults =
    report?.phases.flatMap(({ drains }) => drains).filter(({ status }) => status !== 'done') ?? [];
  for (const fault of faults) {
    const fix = fault.error
      ? "Mend that error; the app's log has its stack."
      : 'Make it end sooner (it can watch deadlineSignal), or raise its timeoutMs or graceMs.';
    failures.push({ kind: 'drain', cause: `${describeFault(fault)}.`, fix });
  }
  if (faults.length > 0) return failures;
  const lastLine = output.trimEnd().split('\n').at(-1);
  const cause = `The app ended with ${signal ?? `code ${code}`}. Its last line: ${lastLine || '(none)'}`;
  return [
    ...failures,
    { kind: 'exit-code', cause, fix: report ? "Read the app's log." : ADD_MODULE },
  ];
}

function judgeRequests(
  lagMs: number,
  failed: Sent[],
  report: ShutdownReport | undefined,
): Failure[] {
  const early = failed.filter(({ endedAt }) => endedAt < 0);
  const isWrongAnyway = (one: Sent): boolean =>
    one.endedAt < 0 ||
    (typeof one.outcome === 'number' && early.some(({ outcome }) => outcome === one.outcome));
  const wrong = failed.filter(isWrongAnyway);
  const late = failed.filter(
    (one) => !isWrongAnyway(one) && one.sentAt >= 0 && REFUSALS.includes(one.outcome),
  );
  const cut = failed.filter((one) => !isWrongAnyway(one) && !late.includes(one));
  const outcomes = (some: Sent[]): string =>
    Object.entries(tally(some))
      .map(([outcome, count]) => `${count} with ${outcome}`)
      .join(', ');
  const setDelay = `Set delayMs to ${Math.ceil((lagMs * 1.2) / 500) * 500} or more.`;

  const failures: Failure[] = [];
  if (wrong.length > 0) {
    failures.push({
      kind: 'bad-answers',
      cause: `Requests were failing before the signal: ${outcomes(wrong)}.`,
      fix: 'Check --url, --method, --header and --body, or lower --rate.',
    });
  }
  if (cut.length > 0) {
    failures.push({
      kind: 'cut-requests',
      cause: `Running requests were cut or failed: ${outcomes(cut)}.`,
      fix: report
        ? 'Raise graceMs if they need longer, and check what closes before Phase.Http.'
        : ADD_MODULE,
    });
  }
  if (late.length > 0) {
    failures.push({
      kind: 'late-traffic',
      cause: `Late requests were refused: ${outcomes(late)}.`,
      fix: report ? setDelay : `Import ShutdownModule. ${setDelay}`,
    });
  }
  return failures;
}
