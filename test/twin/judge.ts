// Compares one app's shutdown with and without the module.
import type { ShutdownReport } from 'nestjs-drain';
import { faults } from '../support/apps';
import {
  IN_THE_MANUAL,
  isPromised,
  MAY_BE_IDLE,
  mayRejectUncaught,
  mayRepeat,
  stockDelivers,
  TRAIT_EXCEPTIONS,
} from './expectations';
import { idOf, LIMITS, type Piece, type Plan } from './plan';

export interface Outcome {
  /** As `owner: what`, once for each time that it was delivered or stored. The owner is a piece or a trait. */
  delivered: string[];
  /** Requests that the app began to handle and that failed, and jobs that were done and will run again. */
  broken: string[];
  /** Missing if the process was still running when it was given up. */
  exit?: { code: number; signal: string; durationMs: number };
  report?: ShutdownReport;
  /** Whether `app.close()` resolved. */
  hasClosed: boolean;
}

/** For a machine that runs several apps at once. */
const SLACK_MS = 3_000;
const DEFAULT_LINGER_MS = 5_000;

/** What a piece delivers: its result in a store, and an answer to whoever asked for it. */
function dueOf({ starter }: Piece, index: number) {
  const answers = ['request', 'job', 'message', 'socket', 'plain WebSocket'].includes(starter);
  return ['result', ...(answers ? ['answer'] : [])].map((what) => `${idOf(index)}: ${what}`);
}

function losses(plan: Plan, stock: Outcome, ours: Outcome) {
  const { ok, unfinished, stillOpen } = ours.report ?? { ok: true };
  const isNamed = Boolean(!ok || unfinished || stillOpen);
  const ofPieces = plan.pieces.flatMap((piece, index) => {
    const isExcused = Object.values(IN_THE_MANUAL).some(
      ({ applies, mustBeNamed }) => applies(piece, plan) && (isNamed || !mustBeNamed),
    );
    return dueOf(piece, index).filter(
      (what) => !isExcused && (isPromised(piece, plan) || stock.delivered.includes(what)),
    );
  });
  const ofTraits = plan.traits
    .filter((name) => !TRAIT_EXCEPTIONS[name]?.(plan))
    .flatMap((name) => stock.delivered.filter((what) => what.startsWith(`${name}: `)));
  return [...ofPieces, ...ofTraits].filter((what) => !ours.delivered.includes(what));
}

function faultsOfExit(plan: Plan, stock: Outcome, ours: Outcome) {
  const { exit } = ours;
  const isClose = plan.surroundings.includes('app.close()');
  if (isClose && !ours.hasClosed) return ['app.close() never resolved'];
  if (!exit) return isClose && !stock.exit ? [] : ['it never exited'];
  if (exit.signal) return [`it died of ${exit.signal}`];

  // Work that is cut uses all the time that there is, and fails the exit.
  if (plan.pieces.some(({ length }) => length === 'past the grace')) return [];
  const names = ours.report ? faults(ours).map(({ name }) => name) : [];
  if (mayRejectUncaught(plan) && names.length === 1 && names[0] === 'unhandledRejection') return [];
  if (exit.code !== 0 && exit.code !== stock.exit?.code) return [`it exited ${exit.code}`];
  const lingerMs = plan.pieces.length > 0 ? LIMITS.lingerMs : DEFAULT_LINGER_MS;
  const lateMs = exit.durationMs - (stock.exit?.durationMs ?? Infinity);
  const hasGained = ours.delivered.some((what) => !stock.delivered.includes(what));
  return lateMs > lingerMs + SLACK_MS && !hasGained
    ? [`it exited ${lateMs} ms later, for nothing`]
    : [];
}

/** Returns each way in which the app did worse with the module, or in which the test proved nothing. */
export function judge(plan: Plan, stock: Outcome, ours: Outcome) {
  const dueFromStock = [
    'hello: answer',
    ...plan.pieces.flatMap((piece, index) =>
      stockDelivers(piece, plan) ? dueOf(piece, index) : [],
    ),
  ];
  const timesIn = ({ delivered }: Outcome, what: string) =>
    delivered.filter((one) => one === what).length;
  const repeated = [...new Set(ours.delivered)].filter(
    (what) => !mayRepeat(what, plan) && timesIn(ours, what) > Math.max(1, timesIn(stock, what)),
  );
  const isIdle = (name: string) =>
    ![...stock.delivered, ...ours.delivered].some((what) => what.startsWith(`${name}: `));
  return [
    ...dueFromStock
      .filter((what) => !stock.delivered.includes(what))
      .map((what) => `stock Nest did not deliver ${what}`),
    ...plan.traits
      .filter((name) => isIdle(name) && !MAY_BE_IDLE.includes(name))
      .map((name) => `neither app delivered ${name}`),
    ...losses(plan, stock, ours).map((what) => `lost ${what}`),
    ...repeated.map((what) => `repeated ${what}`),
    ...ours.broken,
    ...faultsOfExit(plan, stock, ours),
  ];
}
