// No operators, since rxjs 7.1 exports them only from a path that ESM cannot import.
import { isObservable, Observable } from 'rxjs';
import type { Hold } from '../engine/work.js';

/**
 * If `result` is a stream, calls `begin` for each subscriber, and releases what that returns when the
 * subscription ends. Nest runs a handler with interceptors only once its stream is subscribed to.
 * If `hidesError` returns true, the subscriber never hears of the stream's failure.
 */
export function whileSubscribed<T>(
  result: T,
  begin: () => Pick<Hold, 'release'>,
  hidesError?: () => boolean,
): T {
  if (!isObservable(result)) return result;
  return new Observable((subscriber) => {
    const hold = begin();
    let hasFailed = false;
    subscriber.add(() => hold.release(hasFailed));
    return result.subscribe({
      next: (value) => subscriber.next(value),
      complete: () => subscriber.complete(),
      error(error) {
        hasFailed = true;
        if (hidesError?.()) subscriber.unsubscribe();
        else subscriber.error(error);
      },
    });
  }) as T;
}
