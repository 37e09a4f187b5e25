import { inRedis } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { describeSource, PAYLOAD, CLOSE, FOR_GOOD } from '../../../test/conformance/roles';
import { expectClean, faults, fixture, said } from '../../../test/support/apps';
import { relay } from '../../../test/support/relay';
import { defer } from '../../../test/support/cleanup';
import { keyspace, redis } from '../../../test/support/stores';
import { describeAwaitedJobs } from '../../../test/conformance/awaited-jobs';
import { bullQueue } from './queue.driver';

for (const name of ['Bull', 'Bull, inline']) {
  describeSource(name, {
    builtIn: 'bull',
    fixture: 'bull',
    inPlan: 'Bull worker work',
    named: /^work job first$/,
    late: 'returned',
    returnsWork: true,
    hasServer: true,
    async setUp({ prefix, through }) {
      const queue = bullQueue(prefix);
      return {
        env: { REDIS_URL: await through(process.env.REDIS_URL) },
        async send(_app, id) {
          await queue.add({ PAYLOAD }, { jobId: id });
          return async () => {
            const job = await queue.getJob(id);
            if (await job.isCompleted()) return 'acknowledged';
            return job.attemptsMade === 0 && ['waiting', 'delayed'].includes(await job.getState())
              ? 'returned'
              : undefined;
          };
        },
      };
    },
  });
}

describeResource('Bull queue', {
  builtIn: 'bull',
  fixture: 'bull',
  inPlan: 'Bull queue rows',
  ...inRedis,
});

/** Redis has handed a job to a fetch, and its answer is still on the way. */
async function stopDuringAFetch(options = {}) {
  const { prefix, env } = keyspace();
  const { REDIS_URL } = process.env;
  const queue = bullQueue(prefix);
  const server = await relay(REDIS_URL, { holdAfter: /brpoplpush/i });
  const fetching = server.heard(/brpoplpush/i);
  const app = await fixture(
    'bull',
    { subject: 'Bull', options },
    { env: { ...env, REDIS_URL: server.url, RESULTS_URL: REDIS_URL } },
  );
  await fetching;
  const job = await queue.add({}, { jobId: 'late' });
  expect(await job.getState()).toBe('active');
  app.signal();
  await app.saw('after Http');
  return { app, server, queue, job };
}

it('returns a job unstarted, if its fetch is answered after the signal', async () => {
  const { app, server, queue, job } = await stopDuringAFetch();
  server.release();
  const exit = await app.waitForExit();

  expectClean(exit);
  expect(said(exit)).not.toContain('at late');
  expect(await job.getState()).toMatch(/^(delayed|waiting)$/);
  expect(await queue.getJob('late')).toMatchObject({ attemptsMade: 0 });
});

it('is not ok over a fetch that is never answered, since that may strand a job', async () => {
  const { app, job } = await stopDuringAFetch({ graceMs: 3_000 });
  const exit = await app.waitForExit();

  expect(await job.getState()).toBe('active');
  expect(exit.code).toBe(1);
  expect(JSON.stringify(faults(exit))).toContain('Bull worker work');
});

it('an idle worker that may not use CLIENT waits for one fetch, and not for each of its slots', async () => {
  const { prefix, env } = keyspace();
  const admin = redis();
  // Bull itself does not start if it is refused CLIENT SETNAME.
  const rights = ['+@all', '-client', '+client|setname'];
  await admin.acl('SETUSER', prefix, 'on', '>secret', '~*', '&*', ...rights);
  defer(() => admin.acl('DELUSER', prefix));
  const url = Object.assign(new URL(process.env.REDIS_URL), {
    username: prefix,
    password: 'secret',
  });
  const server = await relay(url.href);
  const fetching = server.heard(/brpoplpush/i);
  // To wait for every slot would take longer than a spec may.
  const config = { subject: 'Bull', slots: 100, settings: { drainDelay: 1 }, options: FOR_GOOD };
  const app = await fixture('bull', config, {
    env: { ...env, REDIS_URL: server.url, RESULTS_URL: process.env.REDIS_URL },
  });
  await fetching;
  expectClean(await app.stop());
});

describe('closing a worker that is still starting', () => {
  async function stillStarting(config = {}) {
    const { REDIS_URL } = process.env;
    const server = await relay(REDIS_URL, { holdAfter: /info/i });
    const env = { ...keyspace().env, REDIS_URL: server.url, RESULTS_URL: REDIS_URL };
    const app = await fixture('bull', { subject: 'Bull', ...config }, { env });
    await server.allHeld();
    return app;
  }

  it('leaves no rejection unhandled', async () => {
    const exit = await (await stillStarting()).stop();
    expect(said(exit)).toContain('report');
    expect(exit.output).not.toContain('unhandledRejection');
  });

  it('leaves no connection open after app.close()', async () => {
    const app = await stillStarting({ heldUntilClose: true });
    const exit = await app.stop({ signal: CLOSE });
    expect([exit.code, said(exit).at(-1)]).toEqual([0, 'closed']);
  });
});

describeAwaitedJobs('bull', ({ prefix }, queue, name) => bullQueue(prefix, queue).add({ name }));
