import type { CheckpointStore } from '../resumable/checkpoint.js';

/** Under this key a job of the test kit brings its own store, and its own shutdown. */
export const TEST_SEAT = Symbol.for('nestjs-drain.test-seat');

export interface TestSeat {
  readonly store: CheckpointStore;
  readonly stopSignal: AbortSignal;
}
