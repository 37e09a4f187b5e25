import { dirname, join, relative, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { readImage } from './dockerfile.js';
import { isFile, readText } from './files.js';
import type { Command, Container, Image, Variables, Window, Written } from './model.js';
import { splitWords } from './shell-script.js';
import { commandIn } from './words.js';
import { parseDocuments, type Value } from './yaml-value.js';

const DEFAULT_WINDOW_MS = 10_000;
const UNIT_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  ms: 1,
  s: 1_000,
  m: 60_000,
  h: 3_600_000,
};
const BASE_NAMES = ['compose.yaml', 'compose.yml', 'docker-compose.yaml', 'docker-compose.yml'];

export const isCompose = (document: Value): boolean =>
  document.get('services').entries.length > 0 && !document.get('kind').exists;

/** The file that Compose merges over this one by itself. */
export function overrideOf(file: string): string | undefined {
  if (!BASE_NAMES.some((name) => file === join(dirname(file), name))) return undefined;
  return ['yaml', 'yml'].map((end) => file.replace(/ya?ml$/, `override.${end}`)).find(isFile);
}

/** The file under one that only changes services, as `compose.prod.yaml` may. */
export function baseOf(file: string, document: Value): string | undefined {
  const isWhole = ([, service]: [string, Value]): boolean =>
    ['image', 'build', 'extends'].some((key) => service.get(key).exists);
  if (document.get('services').entries.every(isWhole)) return undefined;
  return BASE_NAMES.map((name) => join(dirname(file), name)).find(
    (path) => path !== file && isFile(path),
  );
}

/** Go's notation, such as `1m30s` or `1.5m`. Compose refuses a bare number. */
function readDuration(text: string): number | 'invalid' {
  const part = /(\d+(?:\.\d+)?)(ns|us|ms|s|m|h)/g;
  if (text === '' || text.replace(part, '') !== '') return 'invalid';
  return [...text.matchAll(part)].reduce(
    (ms, [, amount, unit = '']) => ms + Number(amount) * Number(UNIT_MS[unit]),
    0,
  );
}

function readEnvFile(file: string): Variables {
  const text = readText(file);
  const lines = text.split('\n').map((line) => line.trim().replace(/^export\s+/, ''));
  const lineOf = (name: string): number => lines.findLastIndex((line) => line.startsWith(name)) + 1;
  return new Map(
    Object.entries(parseEnv(text)).map(([name, value]) => [
      name,
      { value: String(value), at: { file, line: lineOf(name) } },
    ]),
  );
}

/** One service, in each file that has it. A later file wins. */
class Service {
  constructor(
    private readonly layers: Value[],
    private readonly folder: string,
    private readonly dotEnv: Variables,
  ) {}

  get(...path: string[]): Value {
    const all = this.layers.map((layer) => layer.get(...path));
    return all.findLast(({ exists }) => exists) ?? (all[0] as Value);
  }

  /** Returns nothing if it needs a variable that is not set here. */
  interpolate(text: string | undefined): string | undefined {
    let isKnown = true;
    const result = text?.replace(
      /\$(?:\$|(\w+)|\{(\w+)(?:(:?[-?+])([^}]*))?\})/g,
      (_all, bare?: string, braced?: string, operator?: string, fallback?: string) => {
        const name = bare ?? braced;
        if (!name) return '$';
        const value = process.env[name] ?? this.dotEnv.get(name)?.value;
        const usesFallback = operator === ':-' ? !value : operator === '-' && value === undefined;
        if (usesFallback) return fallback ?? '';
        if (value === undefined || operator?.endsWith('+')) isKnown = false;
        return value ?? '';
      },
    );
    return isKnown ? result : undefined;
  }

  /** A string is split into words, and gets no shell. Its variables stay as they are, since their values must not be shown. */
  command(key: string): Command | undefined {
    const given = this.get(key);
    if (!given.exists) return undefined;
    const words = given.isList
      ? given.items.map(({ text }) => text ?? '')
      : splitWords(given.text ?? '');
    return commandIn(
      key,
      given.at,
      words.map((word) => word.replaceAll('$$', '$')),
    );
  }

  window(): Window {
    const given = this.get('stop_grace_period');
    const text = this.interpolate(given.text);
    const unset = this.get('extends').exists ? 'unknown' : DEFAULT_WINDOW_MS;
    return {
      setting: 'stop_grace_period',
      at: given.at,
      isDefault: !given.exists,
      ms: !given.exists ? unset : text === undefined ? 'unknown' : readDuration(text.trim()),
      write: (seconds) => `stop_grace_period: ${seconds}s`,
    };
  }

  variables(): Pick<Container, 'variables' | 'hasHiddenVariables'> {
    const files = this.layers
      .map((layer) => layer.get('env_file'))
      .flatMap((given) => (given.isList ? given.items : given.exists ? [given] : []))
      .map((given) => this.pathOf(given.text ?? given.get('path').text));
    const found = files.filter((file): file is string => file !== undefined && isFile(file));
    const variables = new Map<string, Written<string | undefined>>(
      found.flatMap((file) => [...readEnvFile(file)]),
    );
    for (const given of this.layers.map((layer) => layer.get('environment'))) {
      const inList = given.items.map(
        ({ text = '', at }) =>
          [...(/^([^=]*)(?:=([^]*))?/.exec(text)?.slice(1) ?? []), at] as const,
      );
      const inMap = given.entries.map(([name, { text, at }]) => [name, text, at] as const);
      for (const [name, text, at] of [...inList, ...inMap] as [
        string,
        string | undefined,
        Value['at'],
      ][])
        variables.set(name.trim(), { value: this.interpolate(text ?? `$${name}`), at });
    }
    return { variables, hasHiddenVariables: found.length < files.length };
  }

  image(): Image | undefined {
    const build = this.get('build');
    const context = build.exists
      ? this.pathOf(build.text ?? this.get('build', 'context').text ?? '.')
      : undefined;
    if (context === undefined) return undefined;
    const target = this.interpolate(this.get('build', 'target').text);
    const inline = this.get('build', 'dockerfile_inline');
    if (inline.text)
      return readImage(
        inline.at.file,
        '\n'.repeat(inline.at.line) + inline.text,
        [context],
        target,
      );
    const file = this.pathOf(this.get('build', 'dockerfile').text ?? 'Dockerfile', context);
    return file && isFile(file) ? readImage(file, readText(file), [context], target) : undefined;
  }

  private pathOf(given: string | undefined, folder = this.folder): string | undefined {
    const path = this.interpolate(given);
    return path === undefined ? undefined : relative('.', resolve(folder, path)) || '.';
  }
}

/** The services of a document, merged with the files under and over it. */
export function readCompose(document: Value): Container[] {
  const { file } = document.at;
  const others = (path: string | undefined): Value[] =>
    path ? parseDocuments(path, readText(path)) : [];
  const layers = [...others(baseOf(file, document)), document, ...others(overrideOf(file))].map(
    (one) => one.get('services'),
  );
  const dotEnvFile = join(dirname(file), '.env');
  const dotEnv = isFile(dotEnvFile) ? readEnvFile(dotEnvFile) : new Map();
  const names = new Set(layers.flatMap(({ entries }) => entries.map(([name]) => name)));
  return [...names].map((name) => {
    const service = new Service(
      layers.map((layer) => layer.get(name)).filter(({ data }) => data !== undefined),
      dirname(file),
      dotEnv,
    );
    return {
      platform: 'Compose',
      name,
      at: service.get().at,
      imageName: service.get('image').text,
      image: service.image(),
      entrypoint: service.command('entrypoint'),
      command: service.command('command'),
      workdir: service.get('working_dir').text,
      window: service.window(),
      ...service.variables(),
    };
  });
}
