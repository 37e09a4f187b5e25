import type { Sink } from '../contract/built-in.js';
import { Turn, type Drain } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import type { ShutdownReport } from '../engine/report.js';
import type { Outgoing } from '../process/outgoing.js';

const FLUSH_CAP_MS = 5_000;

export type LastDrain = Pick<Drain, 'name' | 'run' | 'pending'>;

/** The things that report, and when each is flushed. */
export class Sinks {
  private readonly all: Sink[] = [];
  /** Those that have heard of a fault since their flush began. */
  private readonly unflushed = new Set<Sink>();

  constructor(
    private readonly addDrain: (drain: Drain) => void,
    private readonly report: () => ShutdownReport,
    private readonly outgoing: Outgoing,
  ) {}

  add(sink: Sink): void {
    this.all.push(sink);
    if ((sink.at ?? 'telemetry') !== 'telemetry') return;
    // After the app's own drains of that priority, which may still report.
    this.addDrain({
      ...this.flushOf(sink),
      priority: Phase.Telemetry,
      turn: Turn.Last,
      timeoutMs: FLUSH_CAP_MS,
    });
  }

  /** A sink is not told of its own failure. One that throws has nobody left to tell. */
  tell(name: string, error: unknown): void {
    for (const sink of this.all.filter((one) => one.onFault && !name.startsWith(one.name))) {
      this.unflushed.add(sink);
      try {
        sink.onFault?.(name, error);
      } catch {
        // The fault itself is in the log and in the report.
      }
    }
  }

  /** The flushes that follow the last step. Each is decided when the one before it has ended. */
  *afterSteps(): Generator<LastDrain> {
    for (const sink of this.all) if (sink.at === 'report') yield this.flushOf(sink);
    for (const sink of this.all) {
      if ((sink.at ?? 'telemetry') === 'telemetry' && this.unflushed.has(sink))
        yield { ...this.flushOf(sink), name: `${sink.name} again` };
    }
  }

  /** The report is written by now, and a logger that fails has nowhere to say so. */
  flushAtExit(): Promise<unknown> {
    const signal = AbortSignal.timeout(FLUSH_CAP_MS);
    const loggers = this.all.filter(({ at }) => at === 'exit');
    return Promise.allSettled(
      loggers.map((sink) => new Promise((resolve) => resolve(sink.flush(signal, this.report())))),
    );
  }

  private flushOf(sink: Sink): LastDrain {
    return {
      name: sink.name,
      pending: () => (sink.waitsFor ? [sink.waitsFor] : []),
      run: ({ signal }) => {
        this.unflushed.delete(sink);
        return this.outgoing.ignoreDuring(() => sink.flush(signal, this.report()), signal);
      },
    };
  }
}
