// No operators, since rxjs 7.1 exports them only from a path that ESM cannot import.
import { isObservable, Observable } from 'rxjs';
import type { InFlightEntry } from '../engine/work.js';

/**
 * If `result` is a stream, calls `begin` for each subscriber, and ends what that returns when the
 * subscription ends. Nest runs a handler with interceptors only once its stream is subscribed to.
 * If `hidesError` returns true, the subscriber never hears of the stream's failure.
 */
export function whileSubscribed<T>(
  result: T,
  begin: () => Pick<InFlightEntry, 'end'>,
  hidesError?: () => boolean,
): T {
  if (!isObservable(result)) return result;
  return new Observable((subscriber) => {
    const entry = begin();
    let hasFailed = false;
    subscriber.add(() => entry.end(hasFailed));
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
