import { existsSync, readFileSync } from 'node:fs';
import type { JournalEntry } from '../../kit/src/contract/journal.js';

/** All that each app with `ShutdownModule` has said so far, in any process of the started command. */
export function readJournal(file: string): JournalEntry[] {
  const apps = new Map<string, JournalEntry>();
  // A kill can cut the last line short, before its newline.
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
  for (const entry of lines.map((line) => JSON.parse(line) as JournalEntry))
    apps.set(entry.id, { ...apps.get(entry.id), ...entry });
  return [...apps.values()];
}

/** Nothing, unless every app that began to drain has ended its audit. */
export function cutCalls(apps: readonly JournalEntry[]): string[] | undefined {
  const audits = apps.filter(({ isDraining }) => isDraining).map(({ audit }) => audit);
  if (audits.length === 0 || audits.includes(undefined)) return undefined;
  return [...new Set(audits.flatMap((audit) => audit?.cut ?? []))].sort();
}
