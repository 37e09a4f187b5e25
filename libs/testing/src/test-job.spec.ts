import { Logger } from '@nestjs/common';
import { ResumableJobs } from 'nestjs-drain';
import { testJob } from './index';

beforeAll(() => Logger.overrideLogger(false));

function mirroring(count: number) {
  const done = [];
  const process = async (job) => {
    await new ResumableJobs().forEach(job, job.data.ids, (id) => done.push(id));
    return job.name;
  };
  return { done, job: testJob(process, { ids: [...Array(count).keys()] }, { name: 'mirror' }) };
}

it('interrupts a job after some checkpoints, again and again, and resumes it', async () => {
  const { done, job } = mirroring(45);
  await job.interruptAfter(2);
  expect(job.progress).toMatchObject({ completed: 20, total: 45 });
  await job.interruptAfter(1);
  expect(done).toHaveLength(30);
  expect(await job.resume()).toBe('mirror');
  expect(done).toEqual([...Array(45).keys()]);
});

it('throws if the job ends before it could be interrupted', () =>
  expect(mirroring(15).job.interruptAfter(2)).rejects.toThrow(
    'ended before it could be interrupted',
  ));
