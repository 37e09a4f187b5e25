// The wording that the log and the drill share.
import type { DrainReport } from './contract/report.js';

export function seconds(ms: number): string {
  return `${Number((ms / 1_000).toFixed(2))} s`;
}

export function listPending(pending: DrainReport['pending']): string {
  if (!pending) return '';
  const more = pending.count - pending.items.length;
  return ` (${pending.items.join(', ')}${more > 0 ? ` and ${more} more` : ''})`;
}

export function describeFault({ name, durationMs, error, pending }: DrainReport): string {
  return error
    ? `${name} failed: ${error.message}`
    : `${name} timed out after ${seconds(durationMs)}${listPending(pending)}`;
}
