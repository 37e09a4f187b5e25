import type * as Api from '@opentelemetry/api';
import type { BasicTracerProvider } from '@opentelemetry/sdk-trace-node';
import type { Context, Integration, ShutdownReport } from '../../kit/src/contract/built-in.js';
import { OPTIONAL_FLUSH_MS } from '../../kit/src/limits.js';
import { log } from '../../kit/src/log.js';

/** The providers of metrics and logs have the same two. */
type Provider = Pick<BasicTracerProvider, 'forceFlush' | 'shutdown'>;

interface TracerProvider extends Provider, Api.TracerProvider {
  getDelegate?(): TracerProvider;
}

/** Where every 1.x copy of `@opentelemetry/api` keeps its providers, and the active span. */
const API = Symbol.for('opentelemetry.js.api.1');
const LOGS_API = Symbol.for('io.opentelemetry.js.api.logs');
const SPAN = Symbol.for('OpenTelemetry Context Key SPAN');
const STATUS_ERROR = { code: 2 };

/** The API's `Context`: an immutable map. */
class SpanContext implements Api.Context {
  constructor(private readonly values = new Map<symbol, unknown>()) {}

  getValue(key: symbol): unknown {
    return this.values.get(key);
  }

  setValue(key: symbol, value: unknown): SpanContext {
    return new SpanContext(new Map(this.values).set(key, value));
  }

  deleteValue(key: symbol): SpanContext {
    return this.setValue(key, undefined);
  }
}

function trace(provider: TracerProvider, report: ShutdownReport): void {
  const tracer = provider.getTracer('nestjs-drain');
  const now = Date.now();
  const attributes = { 'shutdown.reason': report.reason, 'shutdown.ok': report.ok };
  const startTime = new Date(now - report.durationMs);
  const root = tracer.startSpan('shutdown', { startTime, attributes }, new SpanContext());
  const underRoot = new SpanContext().setValue(SPAN, root);

  // Phases follow each other with no gap, and the last has just ended.
  let at = now - report.phases.reduce((total, { durationMs }) => total + durationMs, 0);
  at = Math.max(at, startTime.getTime());
  for (const { name, durationMs, drains } of report.phases) {
    const unfinished = drains.filter(({ status }) => status !== 'done').map((one) => one.name);
    const span = tracer.startSpan(
      `shutdown.${name}`,
      { startTime: new Date(at), attributes: { 'shutdown.unfinished': unfinished } },
      underRoot,
    );
    if (unfinished.length > 0) span.setStatus(STATUS_ERROR);
    at = Math.min(now, at + durationMs);
    span.end(new Date(at));
  }
  if (!report.ok) root.setStatus(STATUS_ERROR);
  root.end(new Date(now));
}

interface Globals {
  [API]?: { trace?: TracerProvider; metrics?: Provider; logs?: Provider };
  [LOGS_API]?: (version: number) => Provider;
}

const globals = globalThis as Globals;

/** What the app has registered, by the name of its flush. */
const PROVIDERS: Record<string, () => Provider | undefined> = {
  'OpenTelemetry export': () => globals[API]?.trace?.getDelegate?.() ?? globals[API]?.trace,
  'OpenTelemetry metrics': () => globals[API]?.metrics,
  // Before SDK 3, logs have an API package of their own.
  'OpenTelemetry logs': () => globals[API]?.logs ?? globals[LOGS_API]?.(1),
};

/** The SDK exports metrics and logs by default, also from an app that has no collector for them. */
async function onlyWarn(context: Context, name: string, flushed: Promise<void>): Promise<void> {
  const limit = { ms: OPTIONAL_FLUSH_MS, silent: true } as const;
  if (await context.wait(flushed, limit).catch(() => false)) return;
  log.warn(
    `The last ${name} did not reach their collector. If there is none, set OTEL_METRICS_EXPORTER ` +
      'and OTEL_LOGS_EXPORTER to none.',
  );
}

function adopt(context: Context, name: string, provider: Provider): void {
  let isFlushed = false;
  let isAsked = false;
  // A provider that has shut down drops all that is recorded afterwards.
  if ('shutdown' in provider)
    context.wrap(provider, 'shutdown', (shutdown) => async () => {
      if (!context.isStopping || isFlushed) return shutdown();
      isAsked = true;
      await Promise.all([context.whenListenerMayExit(), provider.forceFlush()]);
    });
  context.sink({
    name,
    at: 'report',
    waitsFor: 'an answer from the collector',
    flush(_signal, report) {
      isFlushed = true;
      // The app may have unregistered it.
      const isInUse = PROVIDERS[name]?.() === provider;
      if (isInUse && 'getTracer' in provider) trace(provider as TracerProvider, report);
      const flushed = isAsked ? provider.shutdown() : isInUse && provider.forceFlush();
      return 'getTracer' in provider || !flushed ? flushed : onlyWarn(context, name, flushed);
    },
  });
}

/** Flushes spans, metrics and logs last, with one `shutdown` span that has a child for each phase. */
export const openTelemetry: Integration = {
  name: 'opentelemetry',
  setup(context) {
    for (const [name, find] of Object.entries(PROVIDERS)) {
      const registered = (): Provider[] => [find()].flatMap((one) => one ?? []);
      context.each<Provider>({ has: ['forceFlush'], in: registered }, (provider) =>
        adopt(context, name, provider),
      );
    }
  },
};
