import type { Drill } from './arguments.js';
import type { Findings, Observed } from './findings.js';
import { reportsOf } from './judge-process.js';

const list = (names: string[]): string => [...new Set(names)].sort().join(', ');

/** Judges the audit of providers' methods, and what the reports list as unfinished. */
export function judgeCalls({ allow }: Pick<Drill, 'allow'>, observed: Observed): Findings {
  const { apps, calledWhenIdle } = observed;
  const cut = apps.flatMap(({ audit }) => audit?.cut ?? []);
  const unallowed = cut.filter((name) => !allow.includes(name));
  const lost = unallowed.filter((name) => !calledWhenIdle.includes(name));
  const notes = {
    'Begun during the boot, and still running at the exit': apps.flatMap(
      ({ audit }) => audit?.loops ?? [],
    ),
    'Cut, but they also run with no traffic': unallowed.filter((name) => !lost.includes(name)),
    'Cut, as --allow permits': cut.filter((name) => allow.includes(name)),
    'Unfinished, by the report': reportsOf(observed).flatMap(
      ({ unfinished }) => unfinished?.items ?? [],
    ),
  };
  const failure = {
    kind: 'cut-calls',
    cause: `Running calls were cut: ${list(lost)}.`,
    fix: 'Put @Tracked() on each, so that it ends before the hooks, or take its class out of trackProviders.except. If one may be cut, pass --allow with its name.',
  } as const;
  return {
    failures: lost.length > 0 ? [failure] : [],
    notes: Object.entries(notes).flatMap(([what, names]) =>
      names.length > 0 ? `${what}: ${list(names)}.` : [],
    ),
  };
}
