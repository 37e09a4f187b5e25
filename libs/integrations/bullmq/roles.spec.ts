import { inRedis } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { describeSource, PAYLOAD } from '../../../test/conformance/roles';
import { hasVersion } from '../../../test/support/apps';

const jobsIn = (queueOf) => async (_app, id) => {
  const job = await queueOf('work').add(id, { PAYLOAD });
  return async () =>
    ({ completed: 'acknowledged', waiting: 'returned', delayed: 'returned' })[await job.getState()];
};

describeSource('BullMQ worker', {
  fixture: 'bullmq-roles',
  builtIn: 'bullmq',
  inPlan: 'BullMQ worker work',
  named: /^work job 1$/,
  late: 'returned',
  returnsWork: hasVersion('bullmq', '5.55'),
  hasServer: true,
  setUp: async ({ queue, through }) => ({
    env: { REDIS_URL: await through(process.env.REDIS_URL) },
    send: jobsIn(queue),
  }),
});

/** Of the tested releases, the older ones do not show a job that began before its worker was found. */
const LISTS_JOBS = hasVersion('bullmq', '5.81');

describeSource('BullMQ worker in a map', {
  fixture: 'bullmq-roles',
  builtIn: 'bullmq',
  inPlan: '',
  named: LISTS_JOBS ? /^work job 1$/ : /^jobs of work$/,
  late: 'returned',
  returnsWork: LISTS_JOBS,
  setUp: async ({ queue }) => ({ send: jobsIn(queue) }),
});

const rowsInQueue = {
  fixture: 'bullmq-roles',
  builtIn: 'bullmq',
  inPlan: 'BullMQ queue rows',
  goodbye: inRedis.goodbye,
  setUp: async ({ through, queue }) => ({
    env: { REDIS_URL: await through(process.env.REDIS_URL) },
    stored: async () => (await queue('rows').getWaiting()).map(({ name }) => name),
  }),
};

for (const name of ['BullMQ queue', 'BullMQ queue in a field']) describeResource(name, rowsInQueue);
