import { channel } from 'node:diagnostics_channel';
import { runInThisContext } from 'node:vm';

type Listener = (message: never) => void;

/**
 * Node keeps a subscriber for good, with all that it refers to. Under Jest, any function of ours
 * refers to its whole test file. So the subscriber is made outside that sandbox, and holds the
 * listener weakly.
 */
const subscribeWeakly = runInThisContext(`(channel, listener) => {
  const ref = new WeakRef(listener);
  const forward = (message) => ref.deref()?.(message);
  channel.subscribe(forward);
  return () => channel.unsubscribe(forward);
}`) as (source: object, listener: Listener) => (listener: Listener) => void;

/** Listens to one of Node's diagnostics channels, for as long as the returned function is kept and not called. */
export function onChannel<T>(name: string, listener: (message: T) => void): () => void {
  const unsubscribe = subscribeWeakly(channel(name), listener);
  // The argument is what keeps the listener alive. A bundler would drop a reference that nothing reads.
  return () => unsubscribe(listener);
}
