import { MethodHistory } from '../engine/method-history.js';
import type { WorkGroup } from '../engine/work.js';
import { trackResult } from './track-result.js';
import type { Observer } from './wrapper.js';

/** Returns an observer that counts each call of one method of a provider as running work in `group`. */
export function countCalls(group: WorkGroup, provider: object, name: string): Observer {
  const unit = { name, history: new MethodHistory(provider) };
  return (result, isNewPromise) => trackResult(group, unit, result, isNewPromise);
}
