import type { CheckpointStore, ResumableJob } from '../../kit/src/contract/job-store.js';
import {
  JOB_RUN,
  TEST_SETUP,
  type StoppableRun,
  type TestSetup,
} from '../../kit/src/job-symbols.js';
import { log } from '../../kit/src/log.js';
import { checkpointStore } from './checkpoint-store.js';
import { requeue, versionWithoutRequeue, waitingError } from './hand-back.js';
import type { Job } from './shapes.js';

type RunningJob = Job & { [JOB_RUN]?: StoppableRun; [TEST_SETUP]?: TestSetup };

const opened = new WeakSet<object>();
const warnedWorkers = new WeakSet<object>();

/** The job that a processor was given, as `ResumableJobs` needs it. */
export async function openJob(
  given: object,
  stopSignal: AbortSignal | undefined,
): Promise<ResumableJob> {
  const job = given as RunningJob;
  const token = (job as Partial<RunningJob> | undefined)?.token;
  if (typeof token !== 'string') {
    throw new Error(
      'ResumableJobs: this is not a running job. Pass the job that process() was given, ' +
        'or in a unit test use testJob() from nestjs-drain/testing.',
    );
  }
  if (opened.has(job)) {
    throw new Error(
      'ResumableJobs: a job has one checkpoint, so it allows one forEach() or run(). ' +
        'Use a single run(), with the step in its cursor.',
    );
  }
  opened.add(job);

  const name = `${job.queueName} job ${job.id}`;
  const run = job[JOB_RUN];
  return {
    name,
    ...(job[TEST_SETUP] ?? {
      store: await openStore(job),
      stopSignal: run?.stopSignal ?? stopSignal,
    }),
    stop(reason) {
      if (run) run.stopReason = reason;
      return waitingError(`${name} stops here (${reason}). Let this error through.`);
    },
    async requeue() {
      // A drained worker does it itself, after the processor's own clean-up.
      if (run) return;
      await job.queue.pause(true);
      await requeue(job, token);
    },
  };
}

async function openStore(job: Job): Promise<CheckpointStore> {
  const version = versionWithoutRequeue(job.queue);
  if (version)
    throw new Error(`ResumableJobs: BullMQ ${version} cannot hand a job back. Use 5.55 or later.`);
  const store = await checkpointStore(job);
  if (!store) throw new Error("ResumableJobs: checkpoints need BullMQ's Redis backend.");
  if (job.queue.opts.maxStartedAttempts && !warnedWorkers.has(job.queue)) {
    warnedWorkers.add(job.queue);
    log.warn(
      `The worker of ${job.queueName} sets maxStartedAttempts, and each hand-back counts ` +
        'towards it. Remove it, or allow for every deploy during a job.',
    );
  }

  // Kept until the job has completed, since the processor may go on after its last checkpoint.
  // Removed then, so that a completed job that is retried by hand starts from the beginning.
  const moveToCompleted = job.moveToCompleted.bind(job);
  Object.defineProperty(job, 'moveToCompleted', {
    configurable: true,
    value: async (...args: unknown[]) => {
      const next = await moveToCompleted(...args);
      store.remove().catch(() => undefined);
      return next;
    },
  });
  return store;
}
