// What npm, pnpm, Yarn and `node --run` do with a script of package.json.
import { posix } from 'node:path';
import { pnpmReachesNode } from '../../../shutdown/src/process/start-commands.js';
import type { Place } from './model.js';
import type { Trail } from './trail.js';
import { parseDocuments } from './yaml-value.js';

/** Flags that take the next word as their value. */
const FOLDER_FLAGS = ['--prefix', '--cwd', '--dir', '-C'];
const WORKSPACE_FLAGS = /^(-w|--workspace|--filter|-F|workspaces?)(=|$)/;

export interface PackageScript {
  readonly trail: Trail;
  /** Missing if the script cannot be found. `why` then says so. */
  readonly script?: {
    readonly text: string;
    readonly at: Place;
    readonly write: (text: string) => string;
  };
  readonly why?: string;
  /** Whether the manager gets the signal past its own shell. It is `unknown` if that depends on a version that the files do not show. */
  readonly passesShell: boolean | 'unknown';
  /** Whether it is Yarn 2 or later, whose own shell has no `exec`. */
  readonly isModernYarn: boolean;
}

export function readPackageScript(
  manager: string,
  args: readonly string[],
  given: Trail,
): PackageScript {
  const folderAt = args.findIndex((word) => FOLDER_FLAGS.includes(word));
  const workdir = posix.resolve(given.workdir, folderAt < 0 ? '.' : (args[folderAt + 1] ?? '.'));
  const words = args.filter(
    (word, index) => !word.startsWith('-') && (folderAt < 0 || index !== folderAt + 1),
  );
  const [name = ''] = ['run', 'run-script'].includes(words[0] ?? '') ? words.slice(1) : words;
  const file = given.image?.read(posix.join(workdir, 'package.json'));
  const [manifest] = file ? parseDocuments(file.file, file.text) : [];
  const [, declared, version = ''] =
    /^(\w+)@([\d.]+)/.exec(manifest?.get('packageManager').text ?? '') ?? [];

  let trail: Trail = { ...given, workdir };
  const isModernYarn =
    manager === 'yarn' &&
    declared === 'yarn' &&
    !version.startsWith('1.') &&
    given.image?.hasCorepack === true;
  if (
    manager === 'node --run' ||
    (manager === 'yarn' && !isModernYarn && given.image?.isNodeImage)
  ) {
    const obstacle = manager === 'yarn' ? 'Yarn 1' : 'node --run';
    trail = { ...trail, obstacles: [...trail.obstacles, { obstacle, at: trail.at }] };
  } else if (manager === 'yarn' && !isModernYarn) {
    trail = {
      ...trail,
      doubts: [
        ...trail.doubts,
        'The files do not show whether this is Yarn 1, which does not wait for Node.',
      ],
    };
  }
  const ofPnpm = declared === 'pnpm' ? pnpmReachesNode(version) : 'unknown';
  // Whatever is wrong with Yarn or `node --run`, their shell adds nothing to it.
  const passesShell = manager === 'pnpm' ? ofPnpm : manager !== 'npm';
  const known = { trail, passesShell, isModernYarn } as const;

  if (args.some((word) => WORKSPACE_FLAGS.test(word)))
    return { ...known, why: 'The script of a workspace is not followed.' };
  const script = manifest?.get('scripts', name);
  if (script?.text === undefined)
    return { ...known, why: `The script "${name}" was not found in a package.json of the image.` };
  const hasHook = manifest?.get('scripts', `pre${name}`).exists;
  return {
    ...known,
    trail: { ...trail, isDirect: trail.isDirect && !hasHook && workdir === given.workdir },
    script: {
      text: script.text,
      at: script.at,
      write: (text) => `${JSON.stringify(name)}: ${JSON.stringify(text)}`,
    },
  };
}
