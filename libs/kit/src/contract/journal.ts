import type { ShutdownReport } from './report.js';

/** What the audit of one app saw, as `Class.method`. */
export interface AuditResult {
  /** Still running at the exit, or rejected once the hooks had begun to close things. */
  readonly cut: string[];
  /** Begun during the boot, and still running at the exit. */
  readonly loops: string[];
  /** All that were called between the boot and the hooks. */
  readonly called: string[];
}

/** What one app tells the drill and the test kit. Each line of the journal has some of these members. */
export interface JournalEntry {
  /** Tells the app from the others of its process and of other processes. */
  readonly id: string;
  readonly pid: number;
  readonly isBooted?: boolean;
  readonly hearsSignals?: boolean;
  /** Whether work is running. It stays as it was at the signal. */
  readonly isWorking?: boolean;
  readonly isDraining?: boolean;
  readonly waitingFor?: string;
  readonly report?: ShutdownReport;
  readonly audit?: AuditResult;
}
