import { describeSink } from '../../../test/conformance/roles';
import { faults, fixture, said } from '../../../test/support/apps';
import { sink } from '../../../test/support/http';

describeSink('sentry', {
  fixture: 'sentry',
  builtIn: 'sentry',
  async setUp() {
    const { dsn, errors } = await sink();
    return { config: { dsn }, received: () => errors().join() };
  },
});

describe('Sentry', () => {
  it.each(['a rate limit', 'a full buffer'])(
    'is reported when it drops an event for %s',
    async (cause) => {
      const isLimited = cause === 'a rate limit';
      const { dsn } = await sink(isLimited ? 429 : 200);
      const exit = await (
        await fixture('sentry', { dsn, isLimited, burst: isLimited ? 0 : 100 })
      ).stop();
      expect(faults(exit)).toMatchObject([
        { name: 'Sentry flush', error: { message: expect.stringContaining('dropped') } },
      ]);
    },
  );

  it('gets the errors of failed drains, before and after the flush', async () => {
    const sentry = await sink();
    await (await fixture('sentry', { dsn: sentry.dsn, failing: true })).stop();
    expect(sentry.errors().sort()).toEqual(['after the flush', 'before the flush', 'last words']);
  });

  it.each([
    ['never', 'timed-out'],
    [500, 'failed'],
  ] as const)(
    'an endpoint that answers %s is reported, and later steps run',
    async (answer, status) => {
      const { dsn } = await sink(answer);
      const exit = await (await fixture('sentry', { dsn, options: { graceMs: 3_000 } })).stop();
      expect(exit.code).toBe(1);
      expect(faults(exit)).toMatchObject([{ name: 'Sentry flush', status }]);
      expect(said(exit)).toContain('database');
    },
  );
});
