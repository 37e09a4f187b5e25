import { expectClean, fixture, said } from '../support/apps';
import { relay } from '../support/relay';
import { keyspace } from '../support/stores';
import { bullQueue } from './bull-queue';

it('returns a job unstarted, if its fetch is answered after the signal', async () => {
  const { prefix, env } = keyspace();
  const { REDIS_URL } = process.env;
  const queue = bullQueue(prefix);
  const server = await relay(REDIS_URL, { holdAfter: /brpoplpush/i, answersLate: true });
  const fetching = server.heard(/brpoplpush/i);
  const app = await fixture(
    'ecosystem/subjects',
    { subject: 'Bull' },
    { env: { ...env, REDIS_URL: server.url, RESULTS_URL: REDIS_URL } },
  );
  await fetching;
  const job = await queue.add({}, { jobId: 'late' });
  expect(await job.getState()).toBe('active');
  const exit = await app.stop();

  expectClean(exit);
  expect(said(exit)).not.toContain('at late');
  expect(await job.getState()).toMatch(/^(delayed|waiting)$/);
  expect(await queue.getJob('late')).toMatchObject({ attemptsMade: 0 });
});
