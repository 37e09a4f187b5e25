// Finds, at boot, an ancestor of this process that will keep it from draining.
import { readFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { isatty } from 'node:tty';
import { ancestors, type Ancestor } from './ancestors.js';
import {
  isShell,
  obstacleInScript,
  OBSTACLES,
  OR_USE_EXEC,
  pnpmReachesNode,
  START_NODE_ITSELF,
  type Obstacle,
} from './start-commands.js';

/** Set by Heroku, pm2 and systemd, which signal every process of an app. */
const SIGNALS_ALL = ['DYNO', 'pm_id', 'INVOCATION_ID'];
const LAUNCHER = /^(npm|npx|pnpm|yarn|cross-env|dotenv|tini|dumb-init)\b/;

/** The program, or for Node the script that it runs. */
function programOf({ command: [first = '', second = ''] }: Ancestor): string {
  const program = basename(first.split(' ')[0] ?? '');
  return program !== 'node'
    ? program
    : second.startsWith('--run')
      ? 'node --run'
      : basename(second);
}

function scriptOf({ pid, command }: Ancestor): string {
  const [first = ''] = command.slice(1).filter((argument) => !argument.startsWith('-'));
  if (command.some((argument) => /^-[a-z]*c[a-z]*$/.test(argument))) return first;
  try {
    return readFileSync(resolve(`/proc/${pid}/cwd`, first), 'utf8');
  } catch {
    // An interactive shell has none.
    return '';
  }
}

/** The ancestors that only start this process. One further up may be a test runner or a supervisor, but PID 1 gets the signal. */
function launchers(): Ancestor[] {
  const all = ancestors();
  const end = all
    .map(programOf)
    .findIndex((one) => !isShell(one) && !LAUNCHER.test(one) && one !== 'node --run');
  return all.filter(({ pid }, index) => end < 0 || index < end || pid === 1);
}

function findObstacle(env: NodeJS.ProcessEnv): [Obstacle, Ancestor] | undefined {
  const all = launchers();
  const [, manager, version = ''] = /^(\w+)\/(\S+)/.exec(env.npm_config_user_agent ?? '') ?? [];
  const yarns = all.filter((one) => programOf(one).startsWith('yarn'));
  // Of two, the outer is Yarn 1, which has launched a later one.
  const yarn = manager === 'yarn' && version.startsWith('1.') ? yarns[0] : yarns[1];
  if (yarn) return ['Yarn 1', yarn];
  const runner = all.find((one) => programOf(one) === 'node --run');
  if (runner) return ['node --run', runner];

  for (const [index, one] of all.entries()) {
    const parent = all[index + 1];
    const isPnpms = manager === 'pnpm' && parent && programOf(parent).startsWith('pnpm');
    if (!isShell(programOf(one)) || (isPnpms && pnpmReachesNode(version))) continue;
    const script = scriptOf(one);
    const obstacle = script && obstacleInScript(script);
    if (obstacle) return [obstacle, one];
  }
  return undefined;
}

/** Returns the warning. */
export function swallowedSignal(env: NodeJS.ProcessEnv): string | undefined {
  // Ctrl+C in a terminal reaches every process too.
  if (isatty(0) || SIGNALS_ALL.some((name) => env[name])) return undefined;
  const [obstacle, ancestor] = findObstacle(env) ?? [];
  if (!obstacle || !ancestor) return undefined;
  const isOfShell = obstacle === 'shell' || obstacle === 'trap';
  const script = env.npm_lifecycle_event ? `, from the script "${env.npm_lifecycle_event}"` : '';
  return (
    `This app runs under ${isOfShell ? 'a shell' : obstacle} (pid ${ancestor.pid})${ancestor.pid === process.ppid ? script : ''}, so it would not get to drain. ` +
    `${OBSTACLES[obstacle]} ${START_NODE_ITSELF}${isOfShell ? ` ${OR_USE_EXEC}` : ''}`
  );
}
