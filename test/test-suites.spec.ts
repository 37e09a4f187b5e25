import { fixture, said } from './support/apps';

it.each([
  ['an app that a test does not close is freed', 'unclosed'],
  ['app.close() ends under fake timers that replace node:timers', 'fakeTimers'],
])('%s', async (_title, scenario) => {
  const app = await fixture(
    'test-suite',
    { adapter: 'express', scenario },
    { ready: 'done', env: { NODE_OPTIONS: '--expose-gc' } },
  );
  expect(said(app)).toContain('done');
});
