import { parseArgs } from 'node:util';
import { readMs } from '../../../shutdown/src/options/checks.js';

export const CHECK_HELP = `Usage: nestjs-drain check [paths] [options]

Reads Dockerfiles, Compose files, Kubernetes YAML and ECS task definitions, and
says whether the platform waits long enough, and whether its signal reaches
Node. A folder is searched, and "-" is standard input. The default is the
current folder. It runs nothing and writes nothing.

  --container <name> check only this container or service; may be repeated
  --grace-ms <ms>    the app's graceMs, where the files set no
                     SHUTDOWN_GRACE_MS (default 25000)
  --json             print the result as JSON
  --help

Exit code: 0 for a pass, 1 for a failure, 2 for wrong use or a file that it
cannot read.

Example: helm template . | nestjs-drain check -
`;

export interface CheckOptions {
  paths: string[];
  containers: string[];
  graceMs?: number;
  json: boolean;
}

/** Throws for wrong use. */
export function parseCheckArguments(args: string[]): CheckOptions | 'help' {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      container: { type: 'string', multiple: true },
      'grace-ms': { type: 'string' },
      json: { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return 'help';
  const graceMs = readMs('check', '--grace-ms', values['grace-ms']);
  if (graceMs !== undefined && graceMs < 200)
    throw new Error(`--grace-ms (${graceMs}) is in milliseconds. For 25 seconds, write 25000.`);
  return {
    paths: positionals.length > 0 ? positionals : ['.'],
    containers: (values.container ?? [])
      .flatMap((list) => list.split(','))
      .flatMap((name) => name.trim() || []),
    graceMs,
    json: values.json ?? false,
  };
}
