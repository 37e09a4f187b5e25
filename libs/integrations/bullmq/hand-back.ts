// How a running job goes back to its queue.
import { INTERRUPTION } from '../../kit/src/job-symbols.js';
import { prototypesOf } from '../../kit/src/objects.js';
import type { Connected, Job } from './shapes.js';

/** The installed version, if it is one from before `WaitingError`, which a hand-back needs. */
export function versionWithoutRequeue({ backend, scripts }: Connected): string | undefined {
  const version = scripts?.version;
  const isOld = !version || version.localeCompare('5.55.0', 'en', { numeric: true }) < 0;
  return isOld && !backend ? (version ?? 'before 5.55') : undefined;
}

/** Before 5.41, the one way back is to be due at once. */
export function requeue(job: Job, token: string): Promise<unknown> {
  return job.moveToWait?.(token) ?? job.moveToDelayed(Date.now(), token);
}

/** The error by which a processor tells BullMQ that it has moved the job itself. */
export function waitingError(message: string): Error {
  return Object.defineProperty(
    Object.assign(new Error(message), { name: 'WaitingError' }),
    INTERRUPTION,
    { value: true },
  );
}

/** BullMQ knows its special errors by class too, and a subclass or a bundler gives them other names. */
export function meaningOf(error: unknown): 'moved' | 'unrecoverable' | undefined {
  const thrown = Object(error) as Error;
  const names = [
    thrown.name,
    ...prototypesOf(thrown).map(({ constructor }) => constructor.name),
  ].join(' ');
  if (/\b_?UnrecoverableError\d*\b/.test(names)) return 'unrecoverable';
  const isMoved = /\b_?(Delayed|Waiting|WaitingChildren)Error\d*\b/.test(names);
  return isMoved || /^bullmq:(movedTo|rateLimit)/.test(thrown.message) ? 'moved' : undefined;
}
