import { Logger } from '@nestjs/common';
import { bootOnFakeClock } from '../../../../test/support/fake-app';
import { FakeClock } from '../../../../test/support/fake-clock';
import { Phase } from '../index';
import { adviseOnUnclosed } from './messages';

const never = () => new Promise<never>(() => undefined);
const hangingSink = {
  name: 'tracker',
  setup: (context) => context.sink({ name: 'tracker', flush: never }),
};

it.each([
  ['work', {}, (service) => service.track('stuck', never()), /raise graceMs \(now 25000\)/],
  [
    'work in a capped phase',
    { phases: { jobs: { timeoutMs: 900 } } },
    (service) => service.track('stuck', never()),
    /raise phases.jobs.timeoutMs \(now 900\)/,
  ],
  [
    'a drain with a timeout',
    {},
    (service) =>
      service.register({ name: 'lease', priority: Phase.Cluster, timeoutMs: 900 }, never),
    /raise its timeoutMs/,
  ],
  ['a flush', { integrations: [hangingSink] }, () => undefined, /cap is fixed.*still answers/],
  ['onReport', { onReport: never }, () => undefined, /cap is fixed/],
])('the line for %s that timed out says what to change', async (_what, options, act, advice) => {
  const { service, close } = await bootOnFakeClock(new FakeClock(), [], options);
  act(service);
  await close();
  const [[line]] = jest.mocked(Logger.prototype.error).mock.calls;
  expect(line).toContain('timed out');
  expect(line).toMatch(advice);
});

it('the advice for a store in a field has the line that closes it', () => {
  expect(adviseOnUnclosed('knex Orders.database', 'destroy', true)).toContain(
    '"await this.database.destroy()"',
  );
});
