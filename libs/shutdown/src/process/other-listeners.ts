import type { EventEmitter } from 'node:events';
import { types } from 'node:util';
import type { WorkGroup } from '../engine/work.js';
import { acrossCopies } from '../support/across-copies.js';
import type { AnyFunction, Patches } from '../../../kit/src/patches.js';

/** Node knows a listener that is wrapped, as by `once`, by this member. */
type Listener = AnyFunction & { listener?: AnyFunction };

const emitter = process as EventEmitter;

/** The signal listeners that belong neither to this package nor to the Nest apps that import it. */
class OtherListeners {
  /** The running work of each app that hears signals. It holds the promises that these listeners return. */
  private readonly groups = new Set<WorkGroup>();
  /** The one that is being called. */
  calling?: AnyFunction;
  private readonly known = new WeakSet<object>();
  /** Each wrapper of ours, with the listener as it was added. */
  private readonly originals = new WeakMap<Listener, Listener>();

  of(signal: string): AnyFunction[] {
    return (emitter.listeners(signal) as AnyFunction[]).filter((one) => !this.known.has(one));
  }

  /** Notes the listeners that `add` adds as ours. */
  addOwn(signals: readonly string[], add: () => void): void {
    const all = (): object[] => signals.flatMap((signal) => emitter.listeners(signal));
    const before = all();
    add();
    for (const listener of all()) if (!before.includes(listener)) this.known.add(listener);
  }

  /** Node drops what a listener returns. So each is wrapped in its place, and is still found and removed as itself. */
  wrapOthers(signal: string, own: Listener, group: WorkGroup, patches: Patches): void {
    this.groups.add(group);
    patches.onRestore(() => this.groups.delete(group));
    const wrapAll = (): void =>
      this.replace(signal, own, (raw) =>
        this.known.has(raw) || this.originals.has(raw) ? raw : this.wrap(signal, raw),
      );
    wrapAll();
    // The event comes just before the listener is added.
    patches.listen(
      process,
      'newListener',
      (event: unknown) => event === signal && void Promise.resolve().then(wrapAll),
    );
    patches.onRestore(() => this.replace(signal, own, (raw) => this.originals.get(raw) ?? raw));
  }

  private wrap(signal: string, raw: Listener): Listener {
    const listener = raw.listener ?? raw;
    const { groups } = this;
    const call = (run: () => unknown): unknown => {
      this.calling = listener;
      try {
        return run();
      } finally {
        this.calling = undefined;
      }
    };
    const wrapper = function (this: unknown, ...args: unknown[]): unknown {
      if (raw !== listener) emitter.removeListener(signal, wrapper);
      const result = call(() => listener.apply(this, args));
      if (!types.isPromise(result)) return result;
      const unit = { name: `the ${signal} listener ${listener.name}`.trim() };
      const entries = [...groups].map((group) => group.begin(unit));
      // A rejection stays an unhandled one.
      return result.finally(() => entries.forEach((entry) => entry.end()));
    };
    this.originals.set(wrapper, raw);
    return Object.assign(wrapper, { listener });
  }

  /** Keeps their order. `own` stays where it is, so that the signal never lacks a listener. */
  private replace(signal: string, own: Listener, change: (raw: Listener) => Listener): void {
    const before = emitter.rawListeners(signal) as Listener[];
    const place = before.indexOf(own);
    const after = place < 0 ? before : before.map(change);
    if (after.every((one, index) => one === before[index])) return;
    for (const one of before) if (one !== own) emitter.removeListener(signal, one);
    for (const one of after.slice(0, place).reverse()) emitter.prependListener(signal, one);
    for (const one of after.slice(place + 1)) emitter.on(signal, one);
  }
}

export const otherListeners = acrossCopies('other-listeners', () => new OtherListeners());
