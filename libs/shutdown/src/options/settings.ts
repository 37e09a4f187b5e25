import { resolve } from 'node:path';
import type { Timing } from '../engine/budget.js';
import { LINGER_MS } from '../../../kit/src/limits.js';
import type { ShutdownOptions } from './shutdown-options.js';
import { checkKeys, readMs, readText, show } from './checks.js';
import { resolveTiming } from './timing.js';

const WHERE = 'ShutdownModule';
const OPTIONS = [
  'graceMs',
  'delayMs',
  'forceExitMarginMs',
  'lingerMs',
  'streamGraceMs',
  'phases',
  'readinessPath',
  'probes',
  'exemptPaths',
  'lateRequests',
  'shutdownOnUncaught',
  'trackProviders',
  'pidFile',
  'onReport',
  'reportFile',
  'disable',
  'integrations',
] satisfies (keyof ShutdownOptions)[];

/** The options, checked, with the environment and the defaults applied. */
export interface Settings extends Timing, Pick<ShutdownOptions, 'shutdownOnUncaught' | 'onReport'> {
  readonly forceExitMarginMs: number;
  readonly lingerMs: number;
  readonly streamGraceMs: number;
  readonly readinessPath?: string;
  readonly probes?: { port: number; host?: string };
  readonly exemptPaths: readonly string[];
  readonly lateRequests: 'close' | '503';
  readonly trackProviders?: { except: readonly (string | { name: string })[]; afterHooks: boolean };
  readonly pidFile?: string;
  readonly reportFile?: string;
}

export function resolveSettings(given: unknown, env: NodeJS.ProcessEnv): Settings {
  const options = checkKeys(WHERE, 'option', given, OPTIONS);
  for (const field of ['disable', 'integrations']) {
    if (options[field] === undefined) continue;
    throw new Error(
      `${WHERE}: ${field} is needed before the factory runs. Move it beside useFactory in forRootAsync.`,
    );
  }
  const { exemptPaths = [], shutdownOnUncaught = false, onReport } = options;
  if (!Array.isArray(exemptPaths)) refuse('exemptPaths', exemptPaths, "a list, like ['/livez']");
  if (!['boolean', 'function'].includes(typeof shutdownOnUncaught)) {
    refuse('shutdownOnUncaught', shutdownOnUncaught, 'true, false or a function');
  }
  if (!['undefined', 'function'].includes(typeof onReport)) {
    refuse('onReport', onReport, 'a function');
  }

  const exempt = exemptPaths.flatMap((path) => readUrlPath('exemptPaths', path) ?? []);
  const reportFile = readFile('reportFile', options.reportFile);
  return {
    ...resolveTiming(options, env),
    lingerMs: readMs(WHERE, 'lingerMs', options.lingerMs) ?? LINGER_MS,
    streamGraceMs: readMs(WHERE, 'streamGraceMs', options.streamGraceMs) ?? 10_000,
    readinessPath: readUrlPath('readinessPath', options.readinessPath),
    probes: readProbes(options.probes),
    exemptPaths: exempt,
    lateRequests: readLateRequests(options.lateRequests) ?? (exempt.length > 0 ? '503' : 'close'),
    shutdownOnUncaught: shutdownOnUncaught as Settings['shutdownOnUncaught'],
    onReport: onReport as Settings['onReport'],
    trackProviders: readTrackProviders(options.trackProviders),
    pidFile: readFile('pidFile', options.pidFile),
    reportFile: readFile('SHUTDOWN_REPORT_FILE', env.SHUTDOWN_REPORT_FILE) ?? reportFile,
  };
}

/** The port may be text, as the environment gives it. */
function readProbes(given: unknown): Settings['probes'] {
  if (given === undefined) return undefined;
  if (typeof given !== 'object') refuse('probes', given, 'an object, like { port: 9000 }');
  const { port, host } = checkKeys(`${WHERE}: probes`, 'option', given, ['port', 'host']);
  const number = /^\d+$/.test(String(port).trim()) ? Number(port) : 0;
  if (number < 1 || number > 65_535) refuse('probes.port', port, 'a whole number from 1 to 65535');
  return { port: number, host: readText(WHERE, 'probes.host', host) };
}

function readLateRequests(given: unknown): Settings['lateRequests'] | undefined {
  const text = readText(WHERE, 'lateRequests', given === 503 ? '503' : given)?.toLowerCase();
  if (text === undefined || text === 'close' || text === '503') return text;
  return refuse('lateRequests', given, "'close' or '503'");
}

function readTrackProviders(given: unknown = { afterHooks: true }): Settings['trackProviders'] {
  if (typeof given === 'boolean') return given ? { except: [], afterHooks: false } : undefined;
  if (typeof given !== 'object' || given === null || Array.isArray(given))
    refuse('trackProviders', given, 'true, false or { except: [SomeClass] }');
  const { except = [], afterHooks = false } = checkKeys(
    `${WHERE}: trackProviders`,
    'option',
    given,
    ['except', 'afterHooks'],
  );
  if (typeof afterHooks !== 'boolean')
    refuse('trackProviders.afterHooks', afterHooks, 'true or false');
  const isEntry = (one: unknown): boolean => typeof one === 'function' || typeof one === 'string';
  if (!Array.isArray(except) || !except.every(isEntry))
    refuse(
      'trackProviders.except',
      except,
      "a list of classes or names, like [Poller, 'Outbox.sleep']. A circular import leaves a class undefined",
    );
  const entries = (except as (string | { name: string })[]).map((one) =>
    typeof one === 'string' ? one.trim() : one,
  );
  return { except: entries.filter((one) => one !== ''), afterHooks };
}

/** Accepts a library's name as people spell it: in any case, with any punctuation, or by its package in `otherNames`. */
export function readDisabled(
  given: unknown = [],
  known: readonly string[],
  otherNames: Readonly<Record<string, string>>,
): Set<string> {
  if (!Array.isArray(given)) refuse('disable', given, "a list, like ['typeorm']");
  const plain = (name: string): string => name.toLowerCase().replace(/^@nestjs\/|[^a-z\d]/g, '');
  const names = given.flatMap((value: unknown) => {
    const text = readText(WHERE, 'disable', value);
    if (text === undefined) return [];
    const meant = Object.entries(otherNames).find(([other]) => plain(other) === plain(text))?.[1];
    const name = known.find((one) => plain(one) === plain(meant ?? text));
    if (name) return name;
    throw new Error(
      `${WHERE}: disable has the unknown name ${show(value)}. Use any of: ${known.join(', ')}.`,
    );
  });
  return new Set(names);
}

function refuse(field: string, value: unknown, wanted: string): never {
  throw new Error(`${WHERE}: ${field} cannot be ${show(value)}. Give ${wanted}.`);
}

function readFile(field: string, value: unknown): string | undefined {
  const path = readText(WHERE, field, value);
  return path && resolve(path);
}

/** As in Nest's own routes, the slashes at either end are optional. */
function readUrlPath(field: string, value: unknown): string | undefined {
  const path = readText(WHERE, field, value);
  if (path === undefined) return undefined;
  if (/[\s?#*:{(]/.test(path)) {
    refuse(field, path, "an exact path, like '/readyz', with no host, query or pattern");
  }
  return `/${path.replace(/^\/+|\/+$/g, '')}`;
}
