import { expectClean, faults, fixture, said } from './support/apps';
import { sink } from './support/http';

describe('Sentry', () => {
  it.each(['a rate limit', 'a full buffer'])(
    'is reported when it drops an event for %s',
    async (cause) => {
      const isLimited = cause === 'a rate limit';
      const { dsn } = await sink(isLimited ? 429 : 200);
      const exit = await (
        await fixture('process', { scenario: 'sentry', dsn, isLimited, burst: isLimited ? 0 : 100 })
      ).stop();
      expect(faults(exit)).toMatchObject([
        { name: 'Sentry flush', error: { message: expect.stringContaining('dropped') } },
      ]);
    },
  );

  it('gets the errors of failed drains, before and after the flush', async () => {
    const sentry = await sink();
    await (await fixture('process', { scenario: 'sentry', dsn: sentry.dsn, failing: true })).stop();
    expect(sentry.errors().sort()).toEqual(['after the flush', 'before the flush', 'last words']);
  });

  it.each([
    ['never', 'timed-out'],
    [500, 'failed'],
  ] as const)(
    'an endpoint that answers %s is reported, and later steps run',
    async (answer, status) => {
      const { dsn } = await sink(answer);
      const exit = await (
        await fixture('process', { scenario: 'sentry', dsn, options: { graceMs: 3_000 } })
      ).stop();
      expect(exit.code).toBe(1);
      expect(faults(exit)).toMatchObject([{ name: 'Sentry flush', status }]);
      expect(said(exit)).toContain('database');
    },
  );
});

describe('OpenTelemetry', () => {
  it('exports a shutdown span with a child for each phase before the exit', async () => {
    const collector = await sink();
    const exit = await (
      await fixture('process', { scenario: 'openTelemetry', collector: collector.url })
    ).stop();
    expectClean(exit);

    const spans = collector.bodies.flatMap(
      (body) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans,
    );
    const root = spans.pop();
    expect(root.name).toBe('shutdown');
    expect(spans.map(({ name }) => name)).toEqual(
      exit.report.phases.map(({ name }) => `shutdown.${name}`),
    );
    for (const span of spans) {
      expect(span).toMatchObject({ traceId: root.traceId, parentSpanId: root.spanId });
      expect(BigInt(span.startTimeUnixNano)).toBeGreaterThanOrEqual(BigInt(root.startTimeUnixNano));
      expect(BigInt(span.endTimeUnixNano)).toBeLessThanOrEqual(BigInt(root.endTimeUnixNano));
    }
  });
});

describe('the last log lines', () => {
  it.each(['nest', 'pino', 'pino transport', 'pino async'])(
    'arrive whole on a pipe with %s',
    async (logger) => {
      const app = await fixture(
        'process',
        { scenario: 'logs', logger },
        { wrapper: ['bash', '-c', SLOW_PIPE, 'bash'] },
      );
      const exit = await app.stop();
      expect(exit.code).toBe(0);
      expect(exit.output.match(/line \d+ x{200} end/g)).toHaveLength(3_000);
      expect(exit.output).toMatch(/Shutdown complete.*\n$/);
    },
  );
});

/** The shell reads a byte at a time, so the pipe is full when the app wants to exit. */
const SLOW_PIPE = 'exec "$@" > >(while IFS= read -r line; do printf "%s\\n" "$line"; done)';
