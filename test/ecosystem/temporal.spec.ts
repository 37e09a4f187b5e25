import { describeSource, PAYLOAD, start } from '../conformance/roles';
import { faults } from '../support/apps';
import { defer } from '../support/cleanup';
import { installed } from './installed';

const SCHEDULE_ACTIVITY = 1;
const SCHEDULED = 1;

/** The spec itself decides each workflow's one step, which spares it the bundling of workflow code. */
async function activitiesOn(taskQueue: string) {
  const { Client, Connection, defaultPayloadConverter } = installed('@temporalio/client');
  const connection = await Connection.connect({ address: new URL(process.env.TEMPORAL_URL).host });
  defer(() => connection.close());
  const { workflow, workflowService } = new Client({ connection });
  const namespace = 'default';

  return async (_app, id: string) => {
    const name = `${taskQueue}-${id}`;
    const handle = await workflow.start('oneStep', { workflowId: name, taskQueue: name });
    const { taskToken } = await connection.withDeadline(Date.now() + 30_000, () =>
      workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name } }),
    );
    const step = {
      activityId: id,
      activityType: { name: 'work' },
      taskQueue: { name: taskQueue },
      input: { payloads: [id, PAYLOAD].map((value) => defaultPayloadConverter.toPayload(value)) },
      scheduleToCloseTimeout: { seconds: 300 },
    };
    await workflowService.respondWorkflowTaskCompleted({
      namespace,
      taskToken,
      commands: [{ commandType: SCHEDULE_ACTIVITY, scheduleActivityTaskCommandAttributes: step }],
    });
    return async () => {
      const { events } = await handle.fetchHistory();
      if (events.some((event) => event.activityTaskCompletedEventAttributes))
        return 'acknowledged' as const;
      const [pending] = (await handle.describe()).raw.pendingActivities;
      return pending.state === SCHEDULED ? ('returned' as const) : undefined;
    };
  };
}

const temporal = {
  builtIn: 'temporal',
  fixture: 'ecosystem/workers',
  inPlan: 'Temporal worker drain_',
  named: /^drain_\w+ tasks$/,
  late: 'returned' as const,
  setUp: async ({ prefix, through }) => ({
    config: { address: new URL(await through(process.env.TEMPORAL_URL)).host },
    send: await activitiesOn(prefix),
  }),
};

for (const name of ['Temporal worker', 'nestjs-temporal', 'nestjs-temporal-core'])
  describeSource(name, { ...temporal, hasServer: name === 'Temporal worker' });

it('is not ok over a result that was on its way at the signal, and never arrives', async () => {
  const { app, driver, server } = await start('Temporal worker', temporal, {
    idle: true,
    tellsWhenIdle: true,
  });
  await driver.send(app, 'first');
  await app.saw('at first');
  server.become.frozen();
  app.open('first');
  await app.saw('no task is counted');
  const exit = await app.stop();

  expect(exit.code).toBe(1);
  expect(faults(exit).map(({ name }) => name)).toEqual([
    expect.stringMatching(/^The last results of Temporal worker/),
  ]);
});
