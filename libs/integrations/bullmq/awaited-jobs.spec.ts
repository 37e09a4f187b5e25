import { describeAwaitedJobs } from '../../../test/conformance/awaited-jobs';
import { expectClean, itSince } from '../../../test/support/apps';

const { askAfterTheSignal } = describeAwaitedJobs('bullmq', ({ queue }, name, job) =>
  queue(name).add(job, {}),
);

it("the parent of a flow gets its children's results from another queue", async () => {
  const { app, answer } = await askAfterTheSignal('flow');
  ['child', 'flow'].forEach(app.open);
  expect(await answer).toMatchObject({ body: 'flow' });
  expectClean(await app.waitForExit());
});

itSince('bullmq', '5.55', 'a resumable job that the app awaits runs to its end', async () => {
  const { app, answer } = await askAfterTheSignal('resumable');
  ['first', 'second'].forEach(app.open);
  expect(await answer).toMatchObject({ body: 'resumable' });
  expectClean(await app.waitForExit());
});
