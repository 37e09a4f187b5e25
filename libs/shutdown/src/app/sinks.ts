import type { ShutdownReport, Sink } from '../../../kit/src/contract/built-in.js';
import type { Task } from '../engine/drain.js';
import { FLUSH_MS } from '../../../kit/src/limits.js';
import type { Outgoing } from '../process/outgoing.js';
import type { Steps } from './steps.js';

const againOf = ({ name }: Sink): string => `${name} again`;

/** The things that report, and when each is flushed. */
export class Sinks {
  private readonly all: Sink[] = [];
  /** Those that have heard of a fault since their flush began. */
  private readonly unflushed = new Set<Sink>();

  constructor(
    private readonly steps: Steps,
    private readonly outgoing: Outgoing,
    /** Returns the report of the running shutdown so far. */
    private readonly report: () => ShutdownReport,
  ) {}

  add(sink: Sink): void {
    this.all.push(sink);
    if (!sink.at) this.steps.add('telemetry', { ...this.flushOf(sink), timeoutMs: FLUSH_MS });
  }

  /** A sink is not told of its own failure. */
  tell(name: string, error: unknown): void {
    for (const sink of this.all) {
      if (!sink.onFault || name === sink.name || name === againOf(sink)) continue;
      this.unflushed.add(sink);
      // One that fails has nobody left to tell, and the fault itself is in the log and the report.
      new Promise((resolve) => resolve(sink.onFault?.(name, error))).catch(() => undefined);
    }
  }

  ofReport(): Task[] {
    return this.all.filter(({ at }) => at === 'report').map((sink) => this.flushOf(sink));
  }

  again(): Task[] {
    const due = this.all.filter((sink) => !sink.at && this.unflushed.has(sink));
    return due.map((sink) => ({ ...this.flushOf(sink), name: againOf(sink) }));
  }

  loggers(isLast: boolean): Task[] {
    return this.all.filter(({ at }) => at === 'exit').map((sink) => this.flushOf(sink, isLast));
  }

  private flushOf(sink: Sink, isLast = true): Task {
    return {
      name: sink.name,
      pending: () => (sink.waitsFor ? [sink.waitsFor] : []),
      run: ({ signal }) => {
        this.unflushed.delete(sink);
        const report = this.report();
        return this.outgoing.duringFlush(() => sink.flush(signal, report, isLast), signal);
      },
    };
  }
}
