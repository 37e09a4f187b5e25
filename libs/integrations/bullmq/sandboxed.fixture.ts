import { gate, say } from '../../../test/fixtures/harness.js';

export default async function sandboxed(job) {
  say(`child ${process.pid}`);
  await gate(job.name);
  return 'done';
}
