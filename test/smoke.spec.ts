// The shortest proof that an install works. scripts/versions.js runs it on each Node.
import { expectClean, expectOrder, fixture } from './support/apps';
import { call } from './support/http';
import { keyspace } from './support/stores';

async function finishFirst(app: Awaited<ReturnType<typeof fixture>>) {
  await app.saw('at first');
  app.signal();
  await app.saw('after Intake');
  app.open('first');
  const exit = await app.waitForExit();
  expectClean(exit);
  expectOrder(exit, ['past first', 'destroy']);
}

it('a running request is answered before any hook', async () => {
  const env = { ...keyspace().env, RESULTS_URL: process.env.REDIS_URL };
  const app = await fixture('subjects', { subject: 'express', adapter: 'express' }, { env });
  const answer = call(`${app.url}/work/first`, { json: {} });
  await finishFirst(app);
  expect(await answer).toMatchObject({ body: 'done' });
});

it('a running job completes before any hook', async () => {
  const keys = keyspace();
  const env = { ...keys.env, RESULTS_URL: process.env.REDIS_URL };
  const job = await keys.queue('work').add('first', {});
  await finishFirst(await fixture('bullmq-roles', { subject: 'BullMQ worker' }, { env }));
  expect(await job.getState()).toBe('completed');
});
