import { validateHeaderName, validateHeaderValue } from 'node:http';
import { constants } from 'node:os';
import { parseArgs } from 'node:util';
import { readFiniteMs } from '../../../shutdown/src/options/checks.js';
import { asPid1 } from './pid-1.js';

export const HELP = `Usage: nestjs-drain drill --url <url> [options] -- <start command>
       nestjs-drain drill --ready <text> [options] -- <start command>

Starts the app, sends it steady keep-alive traffic, signals it as a platform
does, and says what the deploy would have lost. Without --url it sends no
traffic, which suits a worker.

  --url <url>        where to send requests; loopback only; may be repeated
  --ready <url|text> a URL that answers 2xx or 3xx, or a log line, once the app
                     is ready (default: any answer below 500 from the first --url)
  --method <method>  default GET, or POST with --body
  --header <n: v>    may be repeated
  --body <text>      sent as application/json unless a header says otherwise
  --rate <n>         requests a second, over all URLs (default 50)
  --lag-ms <ms>      keep sending this long after the signal, as a slow
                     balancer does (default 0)
  --window-ms <ms>   kill the app this long after the signal (default 30000)
  --signal <name>    default SIGTERM
  --allow <method>   a Class.method whose calls may be cut; may be repeated
  --pid-1            run the command as PID 1, as a container does (Linux)
  --json             print the result as JSON
  --help

Exit code: 0 for a pass, 1 for a failure, 2 for wrong use.

Example: nestjs-drain drill --url http://localhost:3000/ -- node dist/main.js

To check deployment files, see nestjs-drain check --help.
`;

export interface Drill {
  command: string[];
  /** Empty for a worker, which then has `ready`. */
  urls: URL[];
  ready?: string;
  allow: string[];
  method: string;
  headers: Record<string, string>;
  body?: string;
  rate: number;
  lagMs: number;
  windowMs: number;
  signal: string;
  isPid1: boolean;
  json: boolean;
}

const MAX_RATE = 5_000;
const TEXT = { type: 'string' } as const;
const OPTIONS = {
  url: { ...TEXT, multiple: true },
  header: { ...TEXT, multiple: true },
  allow: { ...TEXT, multiple: true },
  ready: TEXT,
  method: TEXT,
  body: TEXT,
  rate: TEXT,
  signal: TEXT,
  'lag-ms': TEXT,
  'window-ms': TEXT,
  'pid-1': { type: 'boolean' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;
const TRAFFIC_OPTIONS = ['method', 'header', 'body', 'rate', 'lag-ms'] as const;

/** Throws for wrong use. */
export function parseArguments(argv: string[]): Drill | 'help' {
  const split = argv.includes('--') ? argv.indexOf('--') : argv.length;
  const command = argv.slice(split + 1);
  const { values, positionals } = parseArgs({
    args: argv.slice(0, split),
    options: OPTIONS,
    allowPositionals: true,
  });
  if (values.help) return 'help';
  if (positionals[0] !== 'drill') throw new Error('The subcommands are "drill" and "check".');
  if (positionals.length > 1 || command.length === 0) {
    throw new Error('Put the start command after "--", as in: -- node dist/main.js');
  }
  if (/^\w+[= ]/.test(command[0] ?? '')) {
    throw new Error(
      'No shell runs the start command. Leave it unquoted, and set variables before nestjs-drain.',
    );
  }
  const urls = (values.url ?? []).map((url) => readUrl('--url', url));
  if (urls.length === 0 && !values.ready)
    throw new Error('--url is missing. Say where to send requests, or for a worker give --ready.');
  const forTraffic = TRAFFIC_OPTIONS.find((name) => values[name] !== undefined);
  if (urls.length === 0 && forTraffic)
    throw new Error(
      `--${forTraffic} is for requests, and there is no --url. Give one, or remove it.`,
    );

  const lagMs = readFiniteMs('drill', '--lag-ms', values['lag-ms']) ?? 0;
  const windowMs = readFiniteMs('drill', '--window-ms', values['window-ms']) ?? 30_000;
  if (windowMs < 200)
    throw new Error(`--window-ms (${windowMs}) is in milliseconds. For 30 seconds, write 30000.`);
  if (lagMs >= windowMs)
    throw new Error(`--lag-ms (${lagMs}) must be less than --window-ms (${windowMs}).`);
  const rate = Number(values.rate ?? 50);
  if (!(rate >= 1 && rate <= MAX_RATE))
    throw new Error(`--rate (${values.rate}) must be a number from 1 to ${MAX_RATE}.`);

  const { body, ready, json = false } = values;
  const method = values.method?.trim().toUpperCase() ?? (body === undefined ? 'GET' : 'POST');
  if (!/^[A-Z]+$/.test(method))
    throw new Error(`--method (${method}) is not a method. Give one such as POST.`);
  const headers = Object.fromEntries((values.header ?? []).map(readHeader));
  if (body !== undefined) {
    headers['content-type'] ??= 'application/json';
    headers['content-length'] = String(Buffer.byteLength(body));
  }
  const isPid1 = values['pid-1'] ?? false;
  return {
    command: isPid1 ? asPid1(command) : command,
    isPid1,
    urls,
    ready: readReady(ready, urls[0]),
    allow: (values.allow ?? []).flatMap((list) => list.split(',')).flatMap(readMethod),
    signal: readSignal(values.signal ?? 'SIGTERM'),
    ...{ method, headers, body, rate, lagMs, windowMs, json },
  };
}

function readUrl(option: string, given: string): URL {
  const text = given.includes('://') ? given.trim() : `http://${given.trim()}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Error(
      `${option} (${given}) is not an HTTP URL. Give one like http://localhost:3000/.`,
    );
  }
  if (/^(localhost|\[::1\]|127(\.\d+){3})$/.test(url.hostname)) return url;
  throw new Error(
    `${option} names ${url.hostname}, which is not loopback. Use localhost, 127.0.0.1 or [::1].`,
  );
}

/** A bare path is taken as one of the first URL's server. */
function readReady(ready: string | undefined, base: URL | undefined): string | undefined {
  if (!ready) return undefined;
  if (/^\/\S*$/.test(ready)) {
    if (base) return readUrl('--ready', base.origin + ready).href;
    throw new Error(`--ready (${ready}) is a path, and there is no --url. Give the whole URL.`);
  }
  return /^\s*(https?:\/\/|localhost:\d|127\.[\d.]+:\d)/i.test(ready)
    ? readUrl('--ready', ready).href
    : ready;
}

/** Also as it is written in code or in a stack, such as `Mailer#send` or `Mailer.send()`. */
function readMethod(given: string): string[] {
  const name = given
    .trim()
    .replace(/\(\)$/, '')
    .replace(/#|\.prototype\./, '.');
  if (name === '' || /^[\p{ID_Continue}$]+\.[\p{ID_Continue}$]+$/u.test(name))
    return name ? [name] : [];
  throw new Error(
    `--allow (${given}) is not a method. Write it as Class.method, as in Mailer.send.`,
  );
}

function readHeader(header: string): [string, string] {
  const [, name = '', value = ''] = /^\s*([^:]*?)\s*:\s*(.*)$/s.exec(header) ?? [];
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value);
  } catch {
    // The value is not shown, as it may be a credential.
    throw new Error('A --header is not valid. Write it on one line, as "Name: value".');
  }
  return [name.toLowerCase(), value];
}

function readSignal(given: string): string {
  const name = given
    .trim()
    .toUpperCase()
    .replace(/^(SIG)?/, 'SIG');
  if (name in constants.signals) return name;
  throw new Error(
    `--signal (${given}) is not a signal's name. Give one such as SIGTERM or SIGINT.`,
  );
}
