// How long anything is awaited. The rest of the package only says what kind of work it sees, gathers the
// facts, and carries out the answer. docs/sequence.md has the same rules as a table.
import type { Ending } from '../../../kit/src/contract/state.js';

/** What a piece of running work is. Whoever sees it begin says so. */
export type WorkKind =
  /** A job, a message, a tick, a tracked call, or a response that is still open. */
  | 'work'
  /** A route's middleware, guards and method. They may go on after the response. */
  | 'request handler'
  | 'socket handler'
  /** An `@OnEvent` listener or a CQRS handler. */
  | 'event listener'
  /** A call of a provider's `async` method. Nothing shows whether it is work or a loop. */
  | 'provider call'
  /** It may be a subscription, such as a gateway's Observable, or middleware whose client has left. */
  | 'open-ended'
  /** An outgoing request or a child process. */
  | 'outgoing'
  /** A connection that is checked out, or a query that is running. */
  | 'store use'
  /** A transaction, or queries that wait for a connection. */
  | 'store queue'
  /** The promise that one of the app's own signal listeners has returned. */
  | 'signal listener'
  /** A GET event stream. `servers/http/event-streams.ts` ends it once it has gone quiet. */
  | 'event stream'
  /** A response body that nobody reads, an unreferenced child process, or an agent's export that has had a second. */
  | 'abandoned';

/** When a piece of work began, or what began it. */
export type Origin =
  | 'boot'
  | 'before the hooks'
  /** Before the first `await` of one of the app's own signal listeners. */
  | 'signal listener'
  /** Before the first `await` of a shutdown hook. */
  | 'hook'
  /** During the hooks, while no other work ran. A reconnection that a hook's close sets off begins so. */
  | 'alone in the hooks'
  /** During the hooks beside other work, or after them. */
  | 'later';

/** What is true of the whole shutdown. */
export interface Circumstances {
  readonly ending: Ending;
  /** Whether `trackProviders` has provider calls awaited before the hooks, like any other work. */
  readonly awaitsCallsAsWork: boolean;
}

export interface Facts extends Circumstances {
  readonly kind: WorkKind;
  readonly origin: Origin;
  /** It began more than `graceMs` before the signal. */
  readonly isOld: boolean;
  /** Work of its name has begun again, at a time when all other work was done. */
  readonly keepsComingBack: boolean;
  /** See `looksLikeLoopWait`. */
  readonly looksLikeLoopWait: boolean;
  /** It began together with an event stream that has been ended, so it may be what feeds that stream. */
  readonly beganWithEndedStream: boolean;
  /** Other work has been cut, and this may be a part of that work. */
  readonly isBesideCutWork: boolean;
}

export type WaitTime =
  | 'nothing'
  /** Until it is `lingerMs` old. Calls that begin during this wait are not taken in. */
  | 'while young'
  /** `lingerMs`, which it shares with all else that may be endless. */
  | 'lingerMs'
  /** Two seconds, since a test may leave a transaction open on purpose. */
  | 'briefly'
  /** All the time that is left. */
  | 'all';

export interface Allowance {
  readonly beforeHooks: WaitTime;
  readonly afterHooks: WaitTime;
  /** What becomes of it if it still runs then. `named` is an entry in the report's `unfinished`. */
  readonly ifLeft: 'nothing' | 'named' | 'fault';
}

const allow = (
  beforeHooks: WaitTime,
  afterHooks: WaitTime,
  ifLeft: Allowance['ifLeft'],
): Allowance => ({ beforeHooks, afterHooks, ifLeft });

const WORK = allow('all', 'all', 'fault');
const MAY_BE_ENDLESS = allow('lingerMs', 'lingerMs', 'named');
const MAY_BE_ENDLESS_AFTER_HOOKS = allow('nothing', 'lingerMs', 'named');
const NOT_WORK = allow('nothing', 'nothing', 'nothing');

/** How long a piece of running work is awaited, on each side of Nest's shutdown hooks. */
export function allowanceFor(facts: Facts): Allowance {
  switch (facts.kind) {
    case 'work':
    case 'socket handler':
      return WORK;
    case 'request handler':
      return facts.isOld ? MAY_BE_ENDLESS : WORK;
    case 'event listener':
      return forCallAsWork(facts);
    case 'provider call':
      return forProviderCall(facts);
    case 'open-ended':
      return MAY_BE_ENDLESS;
    case 'outgoing':
      // After `app.close()` the process goes on, and so does what it has sent out.
      return facts.ending === 'close' ? NOT_WORK : MAY_BE_ENDLESS_AFTER_HOOKS;
    case 'store use':
      if (facts.origin === 'boot') return NOT_WORK;
      return facts.isOld || facts.keepsComingBack ? MAY_BE_ENDLESS_AFTER_HOOKS : forStore(facts);
    case 'store queue':
      return forStore(facts);
    case 'signal listener':
      // It may be waiting for `app.close()`, so it is awaited last of all.
      return allow('nothing', 'all', 'fault');
    case 'event stream':
    case 'abandoned':
      return NOT_WORK;
  }
}

/**
 * A hook may stop the call, or close what it needs, and nothing shows which. So a deploy waits on both
 * sides: a mail is sent before a hook closes its pool, and an old call delays no hook.
 */
function forProviderCall(facts: Facts): Allowance {
  const { origin, awaitsCallsAsWork } = facts;
  if (!awaitsCallsAsWork && (facts.ending !== 'deploy' || origin === 'signal listener'))
    return NOT_WORK;
  if (origin === 'alone in the hooks') return allow('nothing', 'nothing', 'named');
  if (awaitsCallsAsWork || origin === 'boot' || facts.looksLikeLoopWait)
    return forCallAsWork(facts);
  const mayBeEndless =
    facts.isOld || facts.keepsComingBack || facts.beganWithEndedStream || facts.isBesideCutWork;
  return mayBeEndless
    ? allow('while young', 'lingerMs', 'named')
    : allow('while young', 'all', 'fault');
}

function forCallAsWork(facts: Facts): Allowance {
  if (facts.origin === 'boot') return NOT_WORK;
  // A wait before the hooks would let the loop take more work, which a hook then breaks.
  if (facts.looksLikeLoopWait)
    return facts.ending === 'deploy' ? MAY_BE_ENDLESS_AFTER_HOOKS : NOT_WORK;
  return facts.keepsComingBack ? MAY_BE_ENDLESS : WORK;
}

/** The store is awaited just before it closes. Its user may be work that has been cut already. */
function forStore({ ending, isBesideCutWork }: Facts): Allowance {
  return allow('nothing', ending === 'deploy' && !isBesideCutWork ? 'all' : 'briefly', 'fault');
}

/** What has been seen of one method since the boot. Only calls that last a quarter of a second are sure to count. */
export interface MethodFacts {
  readonly kind: WorkKind;
  /** The part of the time since the boot in which at least one of its calls was running. */
  readonly runningShare: number;
  /** One of its calls was running as the boot ended. */
  readonly outlastedBoot: boolean;
  /** One of its calls has ended while another ran, as those of a batch do. */
  readonly callsOverlap: boolean;
  /** Its provider has a call pending that began during the boot, or more than `graceMs` before the signal. */
  readonly providerHasLoop: boolean;
}

/** A guess at whether a method is the long poll or the pause of a loop, and not the work between two of those. */
export function looksLikeLoopWait(method: MethodFacts): boolean {
  if (method.runningShare <= 0.5) return false;
  if (!method.callsOverlap) return method.outlastedBoot || method.providerHasLoop;
  // Several pollers overlap. So does a busy event listener, which a job may have called during the boot.
  return method.outlastedBoot && method.kind === 'provider call';
}

/** Whether it counts as over once its promise is garbage, and so can no longer settle. */
export const canDie = (kind: WorkKind): boolean =>
  ['request handler', 'socket handler', 'event listener', 'provider call', 'open-ended'].includes(
    kind,
  );

/** Whether work of this kind can be a poller's, which is known by its name coming back. */
export const canComeBack = (kind: WorkKind): boolean =>
  ['event listener', 'provider call', 'store use'].includes(kind);
