import type { CheckOptions } from './arguments.js';
import { chooseApps, type Candidate } from './choose.js';
import type { Finding } from './model.js';
import { Inputs } from './read-inputs.js';
import { checkSignal, followContainer } from './signal.js';
import { checkWindow, needOf } from './window.js';

/** What `--json` prints. */
export interface CheckResult {
  readonly version: 1;
  /** Whether nothing failed and nothing was refused. A note changes nothing. */
  readonly pass: boolean;
  readonly findings: Finding[];
  /** The containers and files that were left out. */
  readonly skipped: string[];
  /** What could not be read or chosen. */
  readonly refusals: string[];
}

const nameOf = ({ container: { name, at } }: Candidate): string =>
  `${name} (${at.file}:${at.line})`;

function check({ container, ends }: Candidate, graceMs: number | undefined): Finding[] {
  // A start command may set the variable too.
  const onTheWay = ends.find(({ kind }) => kind !== 'other')?.trail.variables;
  const need = needOf(
    onTheWay ?? new Map([...(container.image?.variables ?? []), ...container.variables]),
    graceMs,
  );
  return [
    ...checkWindow(container, need),
    ...checkSignal(container, ends, 'ms' in need ? need.ms : undefined),
  ];
}

export async function runCheck({
  paths,
  containers: wanted,
  graceMs,
}: CheckOptions): Promise<CheckResult> {
  const inputs = new Inputs();
  for (const path of paths) await inputs.add(path);
  const containers = inputs.containers();
  const all: Candidate[] = [];
  for (const container of containers) {
    const isLeftOut = wanted.length > 0 && !wanted.includes(container.name);
    inputs.attempt(() =>
      all.push({ container, ends: isLeftOut ? [] : followContainer(container) }),
    );
  }

  const { refusals } = inputs;
  const { apps, undecided } =
    wanted.length > 0
      ? { apps: all.filter(({ container }) => wanted.includes(container.name)), undecided: [] }
      : chooseApps(all);
  const names = all.map(nameOf).join(', ');
  const missing = wanted.filter((name) => !containers.some((one) => one.name === name));
  if (missing.length > 0)
    refusals.push(`No container is named ${missing.join(' or ')}. There are: ${names || 'none'}.`);
  else if (undecided.length > 0)
    refusals.push(
      `Any of these may be the app: ${undecided.map(nameOf).join(', ')}. Choose with --container.`,
    );
  else if (apps.length === 0 && refusals.length === 0)
    refusals.push(
      names
        ? `None of these looks like a Node app: ${names}. Choose with --container.`
        : `No deployment was found in ${paths.join(', ')}.`,
    );

  const findings = apps.flatMap((app) => check(app, graceMs));
  return {
    version: 1,
    pass: refusals.length === 0 && findings.every(({ level }) => level !== 'failure'),
    findings,
    skipped: [...all.filter((one) => !apps.includes(one)).map(nameOf), ...inputs.skipped],
    refusals,
  };
}
