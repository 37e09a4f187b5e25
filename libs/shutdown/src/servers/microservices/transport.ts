import type { Transport } from '../../nest/transports.js';
import type { Core, WorkKind } from '../server.js';

/** What differs between transports at shutdown. */
export interface TransportPolicy {
  /** Default: 2 s. */
  readonly closeCapMs?: number;
  /** Whether a balancer sends it traffic, so that it needs the delay. */
  readonly listens?: boolean;
  /** Whether the broker keeps messages for the next instance. It then stops at the signal, not at `Intake`. */
  readonly keepsMessages?: boolean;
  /** Whether the policy records the handlers as work itself. */
  readonly tracksHandlers?: boolean;
  /** Whether an event has no acknowledgement to send, so that its handler may outlive the connection. */
  readonly eventsNeedNoConnection?: boolean;
  /** Whether all that reaches a handler after the stop is an event, whichever decorator that has. */
  readonly refusesRequests?: boolean;
  /** Stops new messages, where it can do so and still reply. Resolves when no more can come. */
  stop?(): unknown;
  /** Sees each message first. What it returns is given to Nest instead of calling the handler. */
  intercept?(data: unknown, context: unknown): Promise<unknown> | undefined;
  /** A handler gave up at the deadline. Returns whether its message goes back, with no error reply. */
  requeue?(context: unknown): boolean;
  /** The last thing before the connection closes. */
  beforeClose?(): unknown;
}

export interface Tools {
  readonly core: Core;
  /** The transport's running handlers. */
  readonly work: WorkKind;
  /** Makes the close wait until the broker has this reply. */
  readonly awaitReply: (sent: Promise<unknown>) => void;
}

export type MakePolicy<T extends Transport = Transport> = (
  transport: T,
  tools: Tools,
) => TransportPolicy;
