import { PAYLOAD } from '../../../test/conformance/roles';
import { defer } from '../../../test/support/cleanup';
import { installed } from '../../../test/support/installed';

const SCHEDULE_ACTIVITY = 1;
const SCHEDULED = 1;

/** The spec itself decides each workflow's one step, which spares it the bundling of workflow code. */
export async function activitiesOn(taskQueue: string) {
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
