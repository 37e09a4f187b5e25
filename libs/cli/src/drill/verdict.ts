import type { ShutdownReport } from '../../../kit/src/contract/report.js';
import type { AppExit } from '../../../testing/src/app-process.js';
import type { Drill } from './arguments.js';
import type { Failure, Observed } from './findings.js';
import { judgeCalls } from './judge-calls.js';
import { judgeProcess, reportsOf } from './judge-process.js';
import { isSuccess, judgeRequests, lostTheRace, tally } from './judge-requests.js';
import type { Sent } from './traffic.js';

/** What `--json` prints. */
export interface Verdict {
  version: 1;
  pass: boolean;
  signal: string;
  windowMs: number;
  exit: Pick<AppExit, 'code' | 'signal' | 'durationMs'>;
  /** By status or error code. `uncounted` are the refusals that raced the end of the delay. */
  requests: { outcomes: Record<string, number>; uncounted: Record<string, number> };
  /** What this run was able to judge. A pass claims no more. */
  checked: string[];
  failures: Failure[];
  /** What limits the worth of this run, and what was cut without failing it. */
  notes: string[];
  /** Of several processes, the first that is not `ok`. */
  report: ShutdownReport | null;
}

const UNTESTED =
  'No request was running at the signal or came after it, so this proves little. Use a slow route, or --lag-ms.';
const IDLE =
  'No work was running at the signal, so this proves little. Give the worker a job that takes a while.';
const UNSEEN = 'Jobs, hooks and unawaited calls were not checked: that takes ShutdownModule.';

export function judge(
  drill: Pick<Drill, 'signal' | 'lagMs' | 'windowMs' | 'urls' | 'allow'>,
  observed: Observed,
): Verdict {
  const { exit, apps } = observed;
  const reports = reportsOf(observed);
  const hasModule = apps.length > 0;
  const isVouchedFor =
    reports.length > 0 && reports.every(({ ok }) => ok) && reports.some(({ http }) => http);
  const races = (one: Sent): boolean => lostTheRace(one, drill.lagMs, isVouchedFor);
  // With lateRequests: '503', the module rightly refuses a request whose head ends after the delay.
  const refuses = reports.some(({ http }) => http?.refused);
  const isRefusedHead = ({ wasHeld, outcome }: Sent): unknown =>
    refuses && wasHeld && outcome === 503;
  const counted = observed.requests.filter((one) => !races(one) && !isRefusedHead(one));
  const ending = judgeProcess(drill, observed);
  const calls = judgeCalls(drill, observed);
  // In an app that never drained, failed requests have that one cause.
  const neverDrained = ['swallowed-signal', 'no-drain'].includes(ending.failures[0]?.kind ?? '');
  const failed = neverDrained ? [] : counted.filter(({ outcome }) => !isSuccess(outcome));
  const failures = [
    ...ending.failures,
    ...judgeRequests(drill.lagMs, failed, hasModule),
    ...calls.failures,
  ];

  const notes = [...ending.notes, ...calls.notes];
  if (failures.length === 0) {
    if (drill.urls.length > 0 && !counted.some(({ endedAt }) => endedAt >= 0)) notes.push(UNTESTED);
    if (drill.urls.length === 0 && hasModule && !apps.some(({ isWorking }) => isWorking))
      notes.push(IDLE);
    if (!hasModule) notes.push(UNSEEN);
  }
  return {
    version: 1,
    pass: failures.length === 0,
    signal: drill.signal,
    windowMs: drill.windowMs,
    exit: { code: exit.code, signal: exit.signal, durationMs: exit.durationMs },
    requests: { outcomes: tally(counted), uncounted: tally(observed.requests.filter(races)) },
    checked: [
      counted.length > 0 &&
        `the answers to ${counted.length} request${counted.length > 1 ? 's' : ''}`,
      'the exit',
      reports.length > 0 && (reports.length > 1 ? `${reports.length} reports` : 'the report'),
      apps.some(({ audit }) => audit) && "the providers' async methods",
    ].filter((one) => one !== false),
    failures,
    notes,
    report: reports.find(({ ok }) => !ok) ?? reports[0] ?? null,
  };
}
