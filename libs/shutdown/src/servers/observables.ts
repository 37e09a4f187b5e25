import { defer, finalize, isObservable, tap } from 'rxjs';

/**
 * If `result` is a stream, calls `begin` for each subscriber, and what that returns when the
 * subscription ends. Nest runs a handler with interceptors only once its stream is subscribed to.
 */
export function whileSubscribed<T>(result: T, begin: () => (hasFailed: boolean) => void): T {
  if (!isObservable(result)) return result;
  return defer(() => {
    const end = begin();
    let hasFailed = false;
    return result.pipe(
      tap({ error: () => (hasFailed = true) }),
      finalize(() => end(hasFailed)),
    );
  }) as T;
}
