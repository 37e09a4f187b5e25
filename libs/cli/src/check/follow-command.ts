// Follows a start command through wrappers, shells, scripts and package managers.
import { posix } from 'node:path';
import {
  isShell,
  obstacleInScript,
  PM2_WINDOW_MS,
} from '../../../shutdown/src/process/start-commands.js';
import { Refusal, type Place } from './model.js';
import { readPackageScript } from './package-scripts.js';
import { startsOf, type Start } from './shell-script.js';
import { lineIn, type End, type Trail } from './trail.js';
import { masked, maskedWords } from './words.js';

const NODES = ['node', 'nodejs', 'ts-node'];
/** These replace themselves with their command, or pass the signal on and wait. Each has so many arguments of its own. */
const WRAPPERS = new Map(
  Object.entries({
    env: 0,
    tini: 0,
    'tini-static': 0,
    'dumb-init': 0,
    'docker-init': 0,
    'cross-env': 0,
    dotenv: 0,
    gosu: 1,
    'su-exec': 1,
  }),
);
/** These start Node, in a way that has not been measured. */
const OTHER_LAUNCHERS = ['nest', 'nodemon', 'tsx', 'turbo', 'nx', 'bun', 'pm2', 'concurrently'];
const PATH = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin'];
const MAX_STEPS = 30;

/** A text that a shell runs. */
interface Script {
  readonly text: string;
  readonly args: readonly string[];
  /** Whether the shell hands its process over to the last command, or the signal gets past it in another way. */
  readonly stepsAside: boolean | 'unknown';
  readonly placeOf: (offset: number) => Place;
  /** Returns the line to write, if this command of the script is replaced by that text. */
  readonly rewrite: (start: Start, replacement: string) => string;
  readonly lacksExec?: boolean;
}

const quoted = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
const replaced = (text: string, { from, to }: Start, replacement: string): string =>
  text.slice(0, from) + replacement + text.slice(to);

/** With `-c`, busybox and bash hand their process over to the last command, and dash does not. */
function handsOver(shell: string, { image }: Trail): boolean | 'unknown' {
  if (shell !== 'sh') return shell !== 'dash';
  return image?.shell ? image.shell === 'busybox' : 'unknown';
}

function followStart(start: Start, script: Script, given: Trail): End[] {
  const at = script.placeOf(start.from);
  const source = script.text.slice(start.from, start.to);
  const prefix = start.hasExec ? 'exec ' : '';
  let trail: Trail = {
    ...given,
    at,
    write: (words) => script.rewrite(start, prefix + words.map(quoted).join(' ')),
    isDirect: given.isDirect && start.isAlone,
    isConditional: given.isConditional || start.isConditional,
  };
  const add = (obstacle: Trail['obstacles'][number]['obstacle'], text: string): void => {
    trail = { ...trail, obstacles: [...trail.obstacles, { obstacle, at, fix: { ...at, text } }] };
  };
  const isReplaced = start.isApart ? false : start.hasExec || (start.isLast && script.stepsAside);
  const obstacle = obstacleInScript(script.text);
  if (script.lacksExec && start.hasExec)
    add('exec in Yarn', script.rewrite(start, source.replace(/^exec\s+/, '')));
  else if (obstacle && isReplaced === 'unknown')
    trail = {
      ...trail,
      doubts: [
        ...trail.doubts,
        'Whether a shell stays in front of Node depends on the base image or on pnpm\'s version, which the files do not show. With "exec" it never does.',
      ],
    };
  // A trap can run only while the shell waits for a command in the background.
  else if (!isReplaced && (obstacle || !start.isApart)) {
    const withExec = start.hasExec ? source : `exec ${source}`;
    add(
      start.isApart ? (obstacle ?? 'shell') : 'shell',
      start.isApart ? `${withExec} # last, with no "&" or pipe` : script.rewrite(start, withExec),
    );
  }
  return followCommand(start.words, trail);
}

function followScript(script: Script, trail: Trail): End[] {
  const starts = startsOf(script.text, script.args);
  if ('brokenAt' in starts) {
    const { file, line } = script.placeOf(starts.brokenAt);
    throw new Refusal(`${file}:${line} is not a valid shell command. Mend that line.`);
  }
  if (starts.length === 0)
    return [{ trail, kind: 'other', words: [], why: 'The script starts nothing.' }];
  return starts.flatMap((start) => followStart(start, script, trail));
}

/** Throws if the walk has been at this script already. */
function entering(name: string, trail: Trail): Trail {
  if (trail.visited.includes(name) || trail.chain.length > MAX_STEPS)
    throw new Refusal(
      `${trail.at.file}:${trail.at.line} starts a loop of scripts, through ${name}. Break that loop.`,
    );
  return { ...trail, visited: [...trail.visited, name] };
}

function followFile([path = '', ...args]: readonly string[], trail: Trail): End[] | undefined {
  const folders = path.includes('/') ? [trail.workdir] : [...PATH, trail.workdir];
  const file = folders
    .map((folder) => trail.image?.read(posix.resolve(folder, path)))
    .find(Boolean);
  if (!file) return undefined;
  if (/^#!.*\bnode\b/.test(file.text)) return [{ trail, kind: 'node', words: [path, ...args] }];
  if (!/^#!.*sh\b/.test(file.text) && (file.text.startsWith('#!') || file.text.includes('\0')))
    return undefined;
  const script = {
    text: file.text,
    args,
    stepsAside: false,
    placeOf: (offset: number) => lineIn(file, offset),
    rewrite: (_start: Start, text: string) => text,
  };
  return followScript(script, entering(`${file.file} ${args.length}`, trail));
}

function followShell(words: readonly string[], trail: Trail): End[] {
  const [shell = '', ...rest] = words;
  // `-o` takes the next word, as in `-eo pipefail`.
  const index = rest.findIndex(
    (word, at) => !word.startsWith('-') && !/^-\w*o$/.test(rest[at - 1] ?? ''),
  );
  const text = rest[index];
  if (text === undefined) return [{ trail, kind: 'other', words }];
  if (!rest.slice(0, index).some((flag) => /^-\w*c/.test(flag)))
    return followFile(rest.slice(index), trail) ?? notFound(rest.slice(index), trail);
  const rewrite = (start: Start, replacement: string): string =>
    trail.write(words.with(index + 1, replaced(text, start, replacement).trim()));
  return followScript(
    {
      text,
      args: rest.slice(index + 2),
      stepsAside: handsOver(posix.basename(shell), trail),
      placeOf: () => trail.at,
      rewrite,
    },
    trail,
  );
}

function followManager(manager: string, args: readonly string[], given: Trail): End[] {
  const { trail, script, why, passesShell, isModernYarn } = readPackageScript(manager, args, given);
  if (!script) return [{ trail, kind: 'lost', words: args, why }];
  const byShell = handsOver('sh', trail);
  return followScript(
    {
      text: script.text,
      args: [],
      stepsAside: passesShell === true || byShell === true ? true : passesShell || byShell,
      placeOf: () => script.at,
      rewrite: (start, replacement) => script.write(replaced(script.text, start, replacement)),
      lacksExec: isModernYarn,
    },
    entering(`${script.at.file}:${script.at.line} ${script.write('')}`.replace(/: ""$/, ''), trail),
  );
}

/** npx runs its program through a shell, as npm does a script. It has no place for an `exec`. */
function followNpx(args: readonly string[], trail: Trail): End[] {
  const words = args.slice(args.findIndex((word) => !word.startsWith('-')));
  const stays = handsOver('sh', trail);
  if (stays === true) return followCommand(words, trail);
  if (stays === 'unknown')
    return followCommand(words, {
      ...trail,
      doubts: [
        ...trail.doubts,
        "Whether npx's shell stays in front of Node depends on the base image, which the files do not show.",
      ],
    });
  const fix = {
    ...trail.at,
    text: trail.write(
      words.with(0, NODES.includes(words[0] ?? '') ? 'node' : `node_modules/.bin/${words[0]}`),
    ),
  };
  return followCommand(words, {
    ...trail,
    obstacles: [...trail.obstacles, { obstacle: 'shell', at: trail.at, fix }],
  });
}

function followPm2(words: readonly string[], trail: Trail): End[] {
  const name = words.find((word) => /\.(config\.c?js|json|ya?ml)$/.test(word));
  const config = name && trail.image?.read(posix.resolve(trail.workdir, name));
  const given =
    /--kill-timeout[= ](\d+)/.exec(words.join(' '))?.[1] ??
    (config
      ? /kill_timeout["']?\s*:\s*([\d_]+|\S)/.exec(config.text)?.[1]?.replaceAll('_', '')
      : undefined) ??
    trail.variables.get('PM2_KILL_TIMEOUT')?.value;
  const supervisorMs = Number(given ?? (name && !config ? NaN : PM2_WINDOW_MS));
  if (Number.isNaN(supervisorMs))
    return [
      { trail, kind: 'lost', words, why: "pm2's kill_timeout cannot be read from the files." },
    ];
  return [{ trail, kind: 'node', words, supervisorMs }];
}

const notFound = (words: readonly string[], trail: Trail): End[] => [
  {
    trail,
    kind: words.some((word) => /\b(node|npm|pnpm|yarn)\b/.test(word)) ? 'lost' : 'other',
    words,
    why: `${masked(words[0] ?? '')} is not known, and is no script that the files show.`,
  },
];

/** Returns the end of each way that a command can take. */
export function followCommand(given: readonly string[], before: Trail): End[] {
  const chain = [...before.chain, { ...before.at, command: masked(maskedWords(given).join(' ')) }];
  const first = given.findIndex((word) => !/^[A-Za-z_]\w*=/.test(word));
  const words = first < 0 ? [] : given.slice(first);
  const variables = new Map(before.variables);
  for (const word of given.slice(0, Math.max(0, first))) {
    const [name = '', value = ''] = word.split(/=([^]*)/);
    variables.set(name, { value: value.includes('$') ? undefined : value, at: before.at });
  }
  const trail = { ...before, chain, variables, isDirect: before.isDirect && first === 0 };
  const [path = '', ...args] = words;
  const program = posix.basename(path);

  if (path.includes('$'))
    return [{ trail, kind: 'other', words, why: 'Its program is in a variable.' }];
  if (NODES.includes(program)) {
    const run = args.findIndex((word) => /^--run(=|$)/.test(word));
    if (run >= 0)
      return followManager('node --run', [args[run]?.split('=')[1] ?? args[run + 1] ?? ''], trail);
    return [{ trail, kind: 'node', words }];
  }
  if (isShell(program)) return followShell(words, trail);
  if (['npm', 'pnpm', 'yarn'].includes(program)) return followManager(program, args, trail);
  if (program === 'npx') return followNpx(args, trail);
  if (program === 'pm2-runtime') return followPm2(words, trail);
  if (OTHER_LAUNCHERS.includes(program))
    return [
      { trail, kind: 'lost', words, why: `What ${program} does with the signal is not checked.` },
    ];

  const own = WRAPPERS.get(program);
  const fromFile = own === undefined ? followFile(words, trail) : undefined;
  if (fromFile) return fromFile;
  // The official Node images have an entrypoint of this name, which uses `exec`.
  if (own === undefined && !(program === 'docker-entrypoint.sh' && trail.image?.isNodeImage))
    return notFound(words, trail);
  const start = args.includes('--')
    ? args.indexOf('--') + 1
    : args.findIndex((word) => !word.startsWith('-')) + (own ?? 0);
  if (start < 0 || start >= args.length)
    return [{ trail, kind: 'other', words, why: `${program} is given no command.` }];
  const write = (inner: readonly string[]): string =>
    trail.write([path, ...args.slice(0, start), ...inner]);
  return followCommand(args.slice(start), {
    ...trail,
    write,
    isDirect: trail.isDirect && /tini|init/.test(program),
  });
}
