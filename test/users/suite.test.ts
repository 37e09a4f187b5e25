// A user's own Jest suite. Jest must exit by itself afterwards.
import { Test } from '@nestjs/testing';
import { ResumableJobs } from 'nestjs-drain';
import { startApp, testJob } from 'nestjs-drain/testing';
import { AppModule, Outbox } from './app.js';

it('drains on app.close()', async () => {
  const app = (
    await Test.createTestingModule({ imports: [AppModule] }).compile()
  ).createNestApplication();
  await app.listen(0, '127.0.0.1');
  const outbox = app.get(Outbox);
  expect((await fetch(`${await app.getUrl()}/readyz`)).status).toBe(200);
  await app.close();
  expect(outbox.flushedFor).toBe('app.close()');
});

it('drains on SIGTERM', async () => {
  const app = await startApp([process.execPath, 'out/main.js'], { ready: ' now' });
  expect(await app.stop()).toMatchObject({ code: 0, report: { ok: true } });
}, 60_000);

it('resumes a job', async () => {
  const resumable = (await Test.createTestingModule({ providers: [ResumableJobs] }).compile()).get(
    ResumableJobs,
  );
  const done: number[] = [];
  const job = testJob(
    (running: { data: number[]; updateProgress(): Promise<void> }) =>
      resumable.forEach(running, running.data, (id) => done.push(id), { checkpointEvery: 1 }),
    [1, 2, 3],
  );
  await job.interruptAfter(2);
  expect(done).toEqual([1, 2]);
  await job.resume();
  expect(done).toEqual([1, 2, 3]);
});
