import type { EventEmitter } from 'node:events';
import type { Context, Integration, Resource } from '../../contract/built-in.js';
import { GOODBYE_MS, nextTurn } from '../../support/clock.js';
import { hasMembers } from '../../support/objects.js';

/** How one library's client or pool is recognised and closed. */
export interface Store<T> {
  /** The name in `disable`, and with the object's label in the plan. */
  readonly name: string;
  readonly phase: Resource['phase'];
  readonly has: readonly (keyof T & string)[];
  readonly needs?: readonly (keyof T & string)[];
  /** Every method by which an app closes it. */
  readonly closers: readonly (keyof T & string)[];
  /** Tells apart what the members alone cannot. */
  fits?(store: T): boolean;
  /** Returns how to handle this one object. */
  adopt(store: T, context: Context, label: string): Handling;
}

export interface Handling extends Pick<Resource, 'busy' | 'cut' | 'waitsFor' | 'owns'> {
  close(): unknown;
  /** The method through which every use passes, on a store that refuses at once when it has closed. */
  readonly entry?: readonly [target: object | undefined, method: string];
  /** Whether it cannot be closed without an error for whoever is using it. */
  isStuck?(): Promise<boolean>;
  /** Resolves when all that was sent before has had its turn. Many a pool drops what still queues when it closes. */
  flush?(): unknown;
  /** Whether to close at once, when a hook asks with this call. Then it has closed. */
  closesNow?(method: string, args: unknown[]): Promise<boolean>;
}

/** The events by which a client says that it has closed. */
const END_EVENTS = ['end', 'close', 'disconnected'];
/** A pool whose connections are all held for good never has a turn to give. Its close follows, and reports what is lost. */
const TURN = { ms: 1.5 * GOODBYE_MS, silent: true } as const;

/**
 * A hook may wait for the client's own `end` event, which comes only after the hooks. Returns a
 * function that, from its call on, answers each such listener that was added in the shutdown.
 */
function answerEndListeners(emitter: EventEmitter, context: Context): () => void {
  const waiting: [event: string, listener: () => void][] = [];
  let isAsked = false;
  const answer = (): void => {
    for (const [event, listener] of waiting.splice(0)) {
      if (!emitter.listeners(event).includes(listener)) continue;
      emitter.removeListener(event, listener);
      listener.call(emitter);
    }
  };
  context.listen(emitter, 'newListener', (event: string, listener: () => void) => {
    if (context.state.shutdown !== 'hooks' || !END_EVENTS.includes(event)) return;
    waiting.push([event, listener]);
    if (isAsked) void nextTurn().then(answer);
  });
  return () => {
    isAsked = true;
    answer();
  };
}

function adopt<T extends object>(row: Store<T>, store: T, label: string, context: Context): void {
  const handling = row.adopt(store, context, label);
  const emitter = hasMembers(store, ['removeListener', 'listeners'])
    ? (store as object as EventEmitter)
    : undefined;
  // Keyv has an emitter of its own, with fewer methods and no such events.
  const onAsked = emitter?.prependListener && answerEndListeners(emitter, context);
  const flush = (): Promise<unknown> =>
    context
      .wait(new Promise((resolve) => resolve(handling.flush?.())), TURN)
      .catch(() => undefined);
  // The hook that asked may have closed a tunnel next, and an error without a listener would be uncaught.
  const expectErrors = (): unknown => emitter?.on('error', () => undefined);

  context.resource({
    ...handling,
    name: `${row.name} ${label}`,
    phase: row.phase,
    onlyIfAsked: true,
    replaces: row.closers
      .filter((method) => hasMembers(store, [method]))
      .map((method) => [store, method]),
    async onEarlyClose(method, args) {
      if (emitter?.listeners('error').length === 0) expectErrors();
      let hasClosed = false;
      const early = async (): Promise<void> => {
        hasClosed = (await handling.closesNow?.(method, args)) ?? false;
        if (!hasClosed) await handling.flush?.();
      };
      await context.wait(early(), TURN).catch(() => undefined);
      if (!hasClosed) onAsked?.();
    },
    async close() {
      await flush();
      await handling.close();
    },
    async closeUnasked(mustStayOpen) {
      if (await handling.isStuck?.()) return;
      await flush();
      if (mustStayOpen) return;
      const closed = handling.close();
      // A loop that catches its errors would spin on instant refusals, and no timer could end the process.
      const [target, method = ''] = handling.entry ?? [];
      if (target && method in target)
        context.wrap(
          target as Record<string, unknown>,
          method,
          () => () => new Promise(() => undefined),
        );
      await closed;
    },
  });
}

/** Makes the integration of one row. */
export function store<T extends object>(row: Store<T>): Integration {
  return {
    name: row.name,
    setup(context) {
      context.each<T>({ has: row.has, needs: row.needs }, (found, label) => {
        if (row.fits?.(found) ?? true) adopt(row, found, label, context);
      });
    },
  };
}
