import { runInNewContext } from 'node:vm';
import { collector } from './garbage';

it('a collection frees garbage, and leaves no gc() for later contexts', async () => {
  const reference = new WeakRef({});
  await new Promise(setImmediate);
  collector.collect();
  expect([reference.deref(), runInNewContext('typeof gc')]).toEqual([undefined, 'undefined']);
});
