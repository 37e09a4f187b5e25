import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { ShutdownReport } from 'nestjs-drain';
import { startApp } from 'nestjs-drain/testing';
import { defer } from './cleanup';
import { sink } from './http';

/** scripts/versions.js points these at other installs and other versions of Node. */
export const FIXTURES = process.env.DRAIN_FIXTURES ?? resolve('build/bundled');
export const UNBUNDLED = process.env.DRAIN_FIXTURES ?? resolve('build/fixtures');
export const NODE = process.env.DRAIN_NODE ?? process.execPath;
export const NEST_MAJOR = Number(process.env.DRAIN_NEST ?? 12);

/** Whether the fixtures run among the packages of test/ecosystem/needs.json. */
export const IN_ECOSYSTEM = process.env.DRAIN_INSTALL !== undefined;

/** Whether this run repeats the specs on another version, or with another option. */
export const IS_REPEAT = Boolean(process.env.DRAIN_IS_REPEAT);
const skipped = Object.assign(() => undefined, { each: () => () => undefined });
/** For a test that no version and no option changes. It is left out of the runs that repeat the specs on others. */
export const itOnce = (IS_REPEAT ? skipped : it) as typeof it;

/** The installed version of a package, as the fixtures see it, is this one or later. */
export function hasVersion(name: string, least: string) {
  const modules = process.env.DRAIN_FIXTURES ? join(FIXTURES, '../node_modules') : 'node_modules';
  const { version } = JSON.parse(readFileSync(join(modules, name, 'package.json'), 'utf8'));
  return version.localeCompare(least, 'en', { numeric: true }) >= 0;
}

/** Defines a test only where the installed version has the feature that it is about. */
export function itSince(name: string, least: string, title: string, test: () => Promise<void>) {
  if (hasVersion(name, least)) it(title, test);
}

/** Running work overruns soon, and the steps after it have only what a real grace reserves for them. */
export const SHORT_GRACE = { graceMs: 10_000 };

export const ADAPTERS = ['express', 'fastify'];

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'drain-spec-'));
  defer(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const fixturePath = (name: string, folder = FIXTURES) => join(folder, `${name}.js`);

export async function start(command: string[], options: Parameters<typeof startApp>[1]) {
  const env = {
    KUBERNETES_SERVICE_HOST: '',
    SHUTDOWN_GRACE_MS: '',
    SHUTDOWN_DELAY_MS: '',
    ...options.env,
  };
  const app = await startApp(command, { ...options, env });
  defer(() => app.kill());
  return app;
}

/** Starts a fixture. `config` reaches it as JSON; see fixtures/harness.ts for the other side. */
export async function fixture(
  name: string,
  config = {},
  {
    env = {},
    ready = 'ready',
    wrapper = [],
    folder = FIXTURES,
    dsn = undefined as string,
    audit = false,
  } = {},
) {
  const gates = tempFolder();
  // Some installs of scripts/versions.js run all their jobs under Sentry.
  if (process.env.DRAIN_SENTRY && ['bullmq', 'resumable'].includes(name))
    dsn ??= (await sink()).dsn;
  // Sentry instruments a package as it is loaded, which a bundle would hide.
  const args = dsn
    ? ['--import', fixturePath('instrument', UNBUNDLED), fixturePath(name, UNBUNDLED)]
    : [fixturePath(name, folder)];
  const app = await start([...wrapper, NODE, ...args], {
    ready: `@ ${ready}`,
    audit,
    env: { ...env, SENTRY_DSN: dsn, FIXTURE: JSON.stringify({ ...config, gates }) },
  });
  const port = Number(/@ ready (\d+)/.exec(app.output)?.[1]);
  return Object.assign(app, {
    port,
    url: `http://127.0.0.1:${port}`,
    /** Waits until the fixture has said this. */
    saw: (event: string) => app.waitForOutput(`@ ${event}\n`),
    /** Lets the fixture past `gate(name)`. */
    open: (gate: string) => writeFileSync(join(gates, gate), ''),
  });
}

export type Fixture = Awaited<ReturnType<typeof fixture>>;

/** All that a fixture said, in order. */
export const said = ({ output }: { output: string }) =>
  [...output.matchAll(/^@ (.*)$/gm)].map((match) => match[1]);

/** The lines of the plan at boot, as one. */
export const planIn = (output: string) =>
  output.match(/(?<=\[Shutdown\] )(Shutdown plan| {2}).*/g).join('');

/** Asserts that each of these was said exactly once, and in this order. */
export function expectOrder(exit: { output: string }, events: string[]) {
  expect(said(exit).filter((event) => events.includes(event))).toEqual(events);
}

export const drains = ({ report }: { report?: ShutdownReport }) =>
  report.phases.flatMap((phase) => phase.drains);
export const faults = (exit: { report?: ShutdownReport }) =>
  drains(exit).filter(({ status }) => status !== 'done');

export function expectClean(exit: {
  code: number;
  output: string;
  report?: ShutdownReport;
  survivors: number[];
}) {
  if (exit.code !== 0) throw new Error(`Exit code ${exit.code}:\n${exit.output.slice(-3_000)}`);
  expect(exit).toMatchObject({ report: { ok: true }, survivors: [] });
  expect(exit.output).not.toMatch(/is missing, so what depends on it|ERROR \[Shutdown\]/);
}
