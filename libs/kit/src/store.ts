import type { EventEmitter } from 'node:events';
import type { Context, Integration, Resource } from './contract/built-in.js';
import { nextTurn } from './system-clock.js';
import { hasMembers } from './objects.js';

/** An object with these asynchronous methods. */
export type With<Method extends string> = Record<Method, (...args: unknown[]) => Promise<unknown>>;

/** How one library's client or pool is recognised and closed. */
export interface Store<T> {
  /** The name in `disable`, and with the object's label in the plan. */
  readonly name: string;
  /** When a hook's close is made. */
  readonly phase: Resource['phase'];
  /** The members by which an object is known for this library's. */
  readonly has: readonly (keyof T & string)[];
  /** Further members that are in use. An object that lacks one gets a warning at boot. */
  readonly needs?: readonly (keyof T & string)[];
  /**
   * Every method by which an app closes it. Each must be enough alone, since only a hook's first
   * call is made later. A close in two steps needs `context.resource()`, with a `close` of its own.
   */
  readonly closers: readonly (keyof T & string)[];
  /** Tells apart what the members alone cannot. */
  fits?(store: T): boolean;
  /** Returns how to handle this one object. */
  adopt(store: T, context: Context, label: string): Handling;
}

/** `Resource` describes these members, and store-uses.ts has helpers for `uses` and `busy`. */
export type Handling = Pick<
  Resource,
  'busy' | 'uses' | 'cut' | 'waitsFor' | 'owns' | 'closesAtOnce' | 'unrefIdle'
>;

/** The events by which a client says that it has closed. */
const END_EVENTS = ['end', 'close', 'disconnected'];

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

  context.resource({
    ...handling,
    name: `${row.name} ${label}`,
    phase: row.phase,
    closedByApp: true,
    replaces: row.closers
      .filter((method) => hasMembers(store, [method]))
      .map((method) => [store, method]),
    onCloseDeferred(hasReturned) {
      if (hasReturned) onAsked?.();
      // The hook may close a tunnel next, and an error without a listener would be uncaught.
      else if (emitter?.listeners('error').length === 0) emitter.on('error', () => undefined);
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
