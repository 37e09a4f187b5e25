import type { Unit, WorkGroup } from '../../engine/work.js';
import type { Transport } from '../../nest/transports.js';
import type { Core } from '../server.js';

/** What differs between transports at shutdown. */
export interface TransportPolicy {
  /** Default: a flush. */
  readonly closeCapMs?: number;
  /** Whether a balancer sends it traffic, so that it needs the delay. */
  readonly listens?: boolean;
  /** Whether the broker keeps messages for the next instance. It then stops at the signal, not at `Intake`. */
  readonly keepsMessages?: boolean;
  /** Whether the policy records the handlers as work itself. */
  readonly tracksHandlers?: boolean;
  /** Whether an event has no acknowledgement to send, so that its handler may outlive the connection. */
  readonly eventsNeedNoConnection?: boolean;
  /** Whether messages go on coming after the stop, until it closes. */
  keepsComing?(): boolean;
  /** Whether only its close can stop it, although the broker would keep what comes. It then closes before the hooks. */
  readonly stopsByClosing?: boolean;
  /** Lets no more requests of these connections reach a handler. What still does is an event, whichever decorator it has. */
  dropRequests?(of: 'busy' | 'all'): void;
  /** Stops new messages, where it can do so and still reply. Resolves when no more can come. */
  stop?(): unknown;
  /** Is around the handling of each message. It may change the handler's arguments. */
  around?(args: unknown[], unit: Unit, handle: () => Promise<unknown>): Promise<unknown>;
  /** A handler gave up at the deadline. Returns whether its message goes back, with no error reply. */
  requeue?(context: unknown): boolean;
  /** The last thing before the connection closes. */
  beforeClose?(budgetMs: number): unknown;
}

export interface Tools {
  readonly core: Core;
  /** The transport's running handlers. */
  readonly work: WorkGroup;
  /** Makes the close wait until the broker has this reply. */
  readonly awaitReply: (sent: Promise<unknown>) => void;
}

export type MakePolicy<T extends Transport = Transport> = (
  transport: T,
  tools: Tools,
) => TransportPolicy;
