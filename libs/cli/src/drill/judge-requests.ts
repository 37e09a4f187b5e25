import { ADD_MODULE, type Failure } from './findings.js';
import { GRAPHQL_ERRORS } from './graphql.js';
import type { Sent } from './traffic.js';

/** A request sent this close to the end of the traffic may arrive on either side of the delay's end. */
export const RACE_MS = 50;
const RESETS: unknown[] = ['ECONNRESET', 'EPIPE'];
const REFUSALS = [503, 'ECONNREFUSED', ...RESETS];

export function isSuccess(outcome: number | string): boolean {
  return Number(outcome) >= 200 && Number(outcome) < 400;
}

/**
 * Whether a request only lost its race with the end of the delay. A reset may also be a running
 * request that was cut, unless the app's report vouches for every request that it had read.
 */
export function lostTheRace(
  { sentAt, endedAt, outcome }: Sent,
  lagMs: number,
  isVouchedFor: boolean,
): boolean {
  if (RESETS.includes(outcome) && !isVouchedFor) return false;
  return sentAt >= lagMs - RACE_MS && endedAt >= 0 && REFUSALS.includes(outcome);
}

export function tally(requests: Sent[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { outcome } of requests) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
}

export function judgeRequests(lagMs: number, failed: Sent[], hasModule: boolean): Failure[] {
  const early = failed.filter(({ endedAt }) => endedAt < 0);
  const isWrongAnyway = (one: Sent): boolean =>
    one.endedAt < 0 ||
    ((typeof one.outcome === 'number' || one.outcome === GRAPHQL_ERRORS) &&
      early.some(({ outcome }) => outcome === one.outcome));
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
      fix: hasModule
        ? 'Raise graceMs if they need longer, and check what closes before Phase.Http.'
        : ADD_MODULE,
    });
  }
  if (late.length > 0) {
    const retry = late.every(({ outcome }) => outcome === 'ECONNREFUSED')
      ? ' They met a closed port, which loses nothing if your proxy retries on another instance.'
      : '';
    failures.push({
      kind: 'late-traffic',
      cause: `Late requests were refused: ${outcomes(late)}.${retry}`,
      fix: hasModule ? setDelay : `Import ShutdownModule. ${setDelay}`,
    });
  }
  return failures;
}
