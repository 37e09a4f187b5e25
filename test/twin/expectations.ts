// What each side of the twin test must deliver, and the one list of what the module may lose.
import type { Piece, Plan } from './plan';

const isClose = (plan: Plan) => plan.surroundings.includes('app.close()');
const isEndless = ({ length }: Piece) => length === 'past the grace';

/** Whether stock Nest lives on until its event loop is empty. */
const livesOn = (plan: Plan) =>
  plan.surroundings.includes('PID 1') ||
  isClose(plan) ||
  plan.pieces.some(({ starter }) => starter === 'signal listener') ||
  plan.traits.some((name) => ['signal listener', 'listener that closes the app'].includes(name));

const needsWhatAHookCloses = ({ need }: Piece) =>
  ['a pool that a hook closes', 'a client that we do not know', "another job's result"].includes(
    need,
  );

/** Whether it is work because of what starts it, whatever its shape. */
const isAwaited = ({ starter }: Piece) =>
  ['request', 'job', 'message', 'socket', 'hook'].includes(starter);

/** Whether it is work only as the call of a provider's method. */
const isCall = (piece: Piece, plan: Plan) =>
  !isAwaited(piece) &&
  !isClose(plan) &&
  piece.starter !== 'signal listener' &&
  ['async method', 'decorated method', 'compiled method', 'request scope'].includes(piece.shape);

const isListener = ({ starter }: Piece, plan: Plan) =>
  starter === 'signal listener' && !isClose(plan);

/** What stock Nest is sure to deliver. If it does not, the test is broken. */
export function stockDelivers(piece: Piece, plan: Plan) {
  if (isEndless(piece) || needsWhatAHookCloses(piece)) return false;
  // Nest may first call the hook that closes a worker, which waits for its job.
  const hasEndlessJob = plan.pieces.some((one) => one.starter === 'job' && isEndless(one));
  if (piece.starter === 'hook' && hasEndlessJob) return false;
  if (['request', 'job', 'hook', 'plain WebSocket'].includes(piece.starter)) return true;
  // The others lose their connection at Nest's dispose.
  return livesOn(plan) && !['message', 'socket'].includes(piece.starter);
}

/** What the module must deliver even where stock Nest does not. */
export const isPromised = (piece: Piece, plan: Plan) =>
  isAwaited(piece) || isCall(piece, plan) || isListener(piece, plan);

export interface Exception {
  applies(piece: Piece, plan: Plan): boolean;
  /** The loss is excused only if the report names something as cut, unfinished or still open. */
  mustBeNamed?: boolean;
}

/** The limits that the manual states, in docs/adopting.md and docs/sequence.md. */
export const IN_THE_MANUAL: Record<string, Exception> = {
  'Work is cut at graceMs': {
    applies: (piece, plan) => isEndless(piece) && isPromised(piece, plan),
    mustBeNamed: true,
  },
  'Work that is cut leaves the hooks little time, and the process does not live on': {
    applies: (piece, plan) =>
      plan.pieces.some(isEndless) && (piece.starter === 'hook' || !isPromised(piece, plan)),
  },
  'Timers, generators, arrow fields and plain functions are not awaited': {
    applies: (piece, plan) =>
      !isPromised(piece, plan) &&
      piece.starter !== 'plain WebSocket' &&
      (!livesOn(plan) || needsWhatAHookCloses(piece)),
  },
  'The wait for an empty event loop ends after lingerMs': {
    applies: (piece, plan) =>
      !isPromised(piece, plan) && !isClose(plan) && piece.length !== 'brief',
    mustBeNamed: true,
  },
  'A WebSocket that no gateway owns gets lingerMs': {
    applies: ({ starter, length }) => starter === 'plain WebSocket' && length !== 'brief',
    mustBeNamed: true,
  },
  'Hooks and closes do not wait for a signal listener': {
    applies: (piece, plan) => isListener(piece, plan) && needsWhatAHookCloses(piece),
  },
  'A hook closes a client that we do not know, under another hook': {
    applies: ({ starter, need }) => starter === 'hook' && need === 'a client that we do not know',
  },
  'A hook closes a client that we do not know, under a call that is older than lingerMs': {
    applies: (piece, plan) => isCall(piece, plan) && piece.need === 'a client that we do not know',
    mustBeNamed: true,
  },
  "A call that looks like a loop's wait gets lingerMs": {
    applies: (piece, plan) => isCall(piece, plan) && piece.starter === 'loop from the boot',
    mustBeNamed: true,
  },
};

/** For each hand-written trait, the apps in which it may lose something. docs/adopting.md has the reasons. */
export const TRAIT_EXCEPTIONS: Record<string, (plan: Plan) => boolean> = {
  'timer that a hook starts': (plan) => !livesOn(plan),
  'rxjs retry that nothing awaits': (plan) => !livesOn(plan),
  // Terminus does not sleep then, so stock Nest serves that request only during a hook, when our port has closed.
  Terminus: isClose,
};

/**
 * An uncaught error during a drain exits 1. BullMQ raises one from `waitUntilFinished()` if its queue has just
 * closed, which can happen to work that is not awaited.
 */
export const mayRejectUncaught = (plan: Plan) =>
  plan.pieces.some((piece) => piece.need === "another job's result" && !isPromised(piece, plan));

/**
 * A second app that lacks the module raises the signal again as it ends. Stock Nest hears that only if its
 * event loop is not empty by then. docs/adopting.md lists this too.
 */
export const mayRepeat = (what: string, plan: Plan) =>
  what.startsWith('signal listener: ') && plan.traits.includes('second app');

/** These traits deliver only in some apps, such as those that live on. Every other must deliver in one of the twins. */
export const MAY_BE_IDLE = [
  'timer that a hook starts',
  'rxjs retry that nothing awaits',
  'flush at beforeExit',
  'signal listener',
  'listener that closes the app',
  'spans that a listener flushes',
  'Terminus',
];
