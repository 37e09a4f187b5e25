import { describeSink } from '../../../test/conformance/roles';
import { expectClean, fixture } from '../../../test/support/apps';
import { sink } from '../../../test/support/http';

const tracesTo = (url: string) => ({
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: url,
  OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
  OTEL_METRICS_EXPORTER: 'none',
  OTEL_LOGS_EXPORTER: 'none',
});

describeSink('opentelemetry', {
  builtIn: 'opentelemetry',
  fixture: 'opentelemetry',
  hasServer: true,
  async setUp({ through }) {
    const { url, bodies } = await sink();
    return { env: tracesTo(await through(url)), received: () => bodies.join() };
  },
});

it('exports a shutdown span with a child for each phase before the exit', async () => {
  const collector = await sink();
  const exit = await (
    await fixture('opentelemetry', { isBare: true }, { env: tracesTo(collector.url) })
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

const ALL = ['last_log', 'last_metric', 'last_span'];

async function stop(config: object, lagMs = 0, more = {}) {
  const collector = await sink(200, lagMs);
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_METRICS_EXPORTER: 'otlp',
    OTEL_LOGS_EXPORTER: 'otlp',
    ...more,
  };
  const app = await fixture('opentelemetry', { options: { lingerMs: 100 }, ...config }, { env });
  app.signal();
  await app.saw('at record');
  app.open('record');
  const exit = await app.waitForExit();
  return { exit, arrived: ALL.filter((name) => collector.bodies.join().includes(name)) };
}

it.each(['nothing', 'a listener', 'a listener that exits', 'a hook', 'onReport'])(
  'the last spans, metrics and logs arrive when %s shuts the SDK down',
  async (endedBy) => {
    const { exit, arrived } = await stop({ endedBy });
    expectClean(exit);
    expect(arrived).toEqual(ALL);
  },
);

it('is the only reason for that: disabled, none arrives', async () => {
  expect((await stop({ options: { disable: ['opentelemetry'] } })).arrived).toEqual([]);
});

it('a collector that takes 1.5 s to answer is no fault', async () => {
  const { exit, arrived } = await stop({ endedBy: 'onReport' }, 1_500);
  expectClean(exit);
  expect(arrived).toEqual(ALL);
});

it('metrics that have no collector are a warning, and no fault', async () => {
  const { exit } = await stop({}, 0, {
    OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: (await sink('never')).url,
  });
  expectClean(exit);
  expect(exit.output).toMatch(/WARN.*The last OpenTelemetry metrics did not reach/);
});
