import type { Integration, ShutdownReport } from '../contract/built-in.js';

interface Span {
  setStatus(status: { code: number }): void;
  end(time: Date): void;
}

interface TracerProvider {
  getTracer(name: string): { startSpan(name: string, options: object, context: Context): Span };
  getDelegate?(): TracerProvider;
  forceFlush?(): Promise<void>;
}

/** Where every 1.x copy of `@opentelemetry/api` keeps its providers, and the active span. */
const API = Symbol.for('opentelemetry.js.api.1');
const SPAN = Symbol.for('OpenTelemetry Context Key SPAN');
const STATUS_ERROR = { code: 2 };

/** The API's `Context`: an immutable map. */
class Context {
  constructor(private readonly values = new Map<symbol, unknown>()) {}

  getValue(key: symbol): unknown {
    return this.values.get(key);
  }

  setValue(key: symbol, value: unknown): Context {
    return new Context(new Map(this.values).set(key, value));
  }

  deleteValue(key: symbol): Context {
    return this.setValue(key, undefined);
  }
}

function trace(provider: TracerProvider, report: ShutdownReport): void {
  const tracer = provider.getTracer('nestjs-drain');
  const now = Date.now();
  const attributes = { 'shutdown.reason': report.reason, 'shutdown.ok': report.ok };
  const startTime = new Date(now - report.durationMs);
  const root = tracer.startSpan('shutdown', { startTime, attributes }, new Context());
  const underRoot = new Context().setValue(SPAN, root);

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

function registeredProviders(): TracerProvider[] {
  const provider = (globalThis as { [API]?: { trace?: TracerProvider } })[API]?.trace;
  return provider ? [provider] : [];
}

/** One `shutdown` span with a child for each phase, made from the report and then exported. */
export const openTelemetry: Integration = {
  name: 'opentelemetry',
  setup(context) {
    context.each<TracerProvider>({ has: ['getTracer'], in: registeredProviders }, (provider) =>
      context.sink({
        name: 'OpenTelemetry export',
        at: 'report',
        flush(_signal, report) {
          // The app may have shut the SDK down, which also unregisters it.
          if (!registeredProviders().includes(provider)) return undefined;
          trace(provider, report);
          return (provider.getDelegate?.() ?? provider).forceFlush?.();
        },
      }),
    );
  },
};
