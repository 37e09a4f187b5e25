import { statSync, writeFileSync } from 'node:fs';
import type { ShutdownReport } from '../../../kit/src/contract/report.js';

const error = { name: 'Error', message: 'The process is still running, or was killed' };
const NO_REPORT_YET: ShutdownReport = {
  version: 1,
  ok: false,
  reason: 'unknown',
  durationMs: 0,
  phases: [
    {
      name: 'intake',
      budgetMs: 0,
      durationMs: 0,
      drains: [{ name: 'process', priority: 0, status: 'failed', durationMs: 0, error }],
    },
  ],
};

export function writeReport(path: string, report: ShutdownReport): void {
  writeFileSync(path, `${JSON.stringify(report)}\n`);
}

/** A process that is killed writes nothing, and an earlier run's `ok` would then speak for it. */
export function withdrawReport(path: string | undefined): void {
  if (!path) return;
  try {
    const stats = statSync(path);
    if (stats.isFile() && stats.size > 0) writeReport(path, NO_REPORT_YET);
  } catch {
    // There is none, or the report's own write will fail too, and say so.
  }
}
