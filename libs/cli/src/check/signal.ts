// Does the platform's signal reach Node?
import { OBSTACLES, START_NODE_ITSELF } from '../../../shutdown/src/process/start-commands.js';
import { followCommand } from './follow-command.js';
import type { Command, Container, Finding, Fix } from './model.js';
import type { End, Trail } from './trail.js';
import { masked, maskedWords } from './words.js';

const CAUSES = {
  ...OBSTACLES,
  'exec in Yarn': 'The shell of Yarn 2 and later has no "exec", so the app will not start.',
};

/** An entrypoint of the container's own drops the image's command. */
function partsOf({ entrypoint, command, image }: Container): Command[] {
  const parts = entrypoint ? [entrypoint, command] : [image?.entrypoint, command ?? image?.command];
  return parts.filter((part): part is Command => part !== undefined && part.value.some(Boolean));
}

/** The end of each way that a container's start command can take. There is none if the files show no command. */
export function followContainer(container: Container): End[] {
  const parts = partsOf(container);
  const [first, last] = [parts[0], parts.at(-1)];
  if (!first || !last) return [];
  const { image, workdir } = container;
  const words = parts.flatMap(({ value }) => value);
  const head = parts.length > 1 ? first.value : [];
  // A change is most likely to the second half, unless the first is a shell's whole command.
  const isInLast = (changed: readonly string[]): boolean =>
    head.every((word, index) => changed[index] === word);
  const part = head.includes('-c') && head.at(-1) !== '-c' ? first : last;
  const trail: Trail = {
    image,
    workdir: workdir ?? image?.workdir ?? '/',
    variables: new Map([...(image?.variables ?? []), ...container.variables]),
    chain: [],
    at: part.at,
    write: (changed) =>
      isInLast(changed)
        ? last.write(maskedWords(changed.slice(head.length)))
        : first.write(maskedWords(changed.slice(0, head.length))),
    isDirect: true,
    isConditional: false,
    obstacles: [],
    doubts:
      image || container.entrypoint
        ? []
        : ['Its image may have an ENTRYPOINT, which these files do not show.'],
    visited: [],
  };
  return followCommand(words, trail).map((end) => ({
    ...end,
    direct: directFix(end, part, part === first ? [] : head),
  }));
}

/** The container's own command with Node in place of all else, where nothing else is run on the way. */
function directFix(
  { kind, trail, words }: End,
  part: Command,
  head: readonly string[],
): Fix | undefined {
  if (
    kind !== 'node' ||
    !trail.isDirect ||
    head.includes('-c') ||
    words.some((word) => word.includes('$'))
  )
    return undefined;
  return { ...part.at, text: part.write(maskedWords(words)) };
}

function judge(
  end: End,
  neededMs: number | undefined,
): Pick<Finding, 'level' | 'message' | 'fixes' | 'file' | 'line'> {
  const { trail, kind, why, direct, supervisorMs } = end;
  const [first] = trail.obstacles;
  if (first && kind !== 'other') {
    const others = trail.obstacles
      .slice(1)
      .map(({ obstacle, at }) => ` The same goes for ${at.file}:${at.line}: ${CAUSES[obstacle]}`);
    const fixes = [direct, first.fix].flatMap((fix) =>
      fix ? { ...fix, text: masked(fix.text) } : [],
    );
    const result =
      first.obstacle === 'exec in Yarn' ? '' : ' So the app will be killed without a drain.';
    const advice = fixes.length > 0 ? '' : ` ${START_NODE_ITSELF}`;
    return {
      ...first.at,
      level: 'failure',
      message: CAUSES[first.obstacle] + result + others.join('') + advice,
      fixes,
    };
  }
  if (supervisorMs !== undefined && neededMs !== undefined && supervisorMs <= neededMs) {
    const fix = {
      ...trail.at,
      text: masked(
        trail.write([
          'pm2-runtime',
          '--kill-timeout',
          String(neededMs + 1_000),
          ...end.words
            .slice(1)
            .join('\0')
            .replace(/--kill-timeout[=\0]\d+\0?/, '')
            .split('\0'),
        ]),
      ),
    };
    const message = `pm2 kills the app ${supervisorMs} ms after the signal, and a shutdown may take ${neededMs} ms. In a config file, raise kill_timeout.`;
    return {
      ...trail.at,
      level: 'failure',
      message,
      fixes: Number.isFinite(neededMs) ? [fix] : [],
    };
  }
  const doubt =
    kind === 'node'
      ? trail.doubts[0]
      : [...trail.doubts, why ?? 'Its command is not Node.'].join(' ');
  if (doubt) return { ...trail.at, level: 'note', message: `The signal was not checked. ${doubt}` };
  return { ...trail.at, level: 'pass', message: 'The signal reaches Node.' };
}

/** `neededMs` is the longest that a shutdown may take, if that is known. */
export function checkSignal(
  { name, at, image }: Container,
  all: readonly End[],
  neededMs: number | undefined,
): Finding[] {
  const about = { subject: 'signal', container: name } as const;
  if (all.length === 0) {
    const why = image
      ? 'Its image sets no command.'
      : "Its command is in its image, which these files do not build. Check that image's Dockerfile too.";
    return [{ ...about, ...at, level: 'note', message: `The signal was not checked. ${why}` }];
  }
  const towardsNode = all.filter(({ kind }) => kind !== 'other');
  const ends = towardsNode.length > 0 ? towardsNode : all.slice(0, 1);
  const findings = ends.map((end): Finding => ({
    ...about,
    ...judge(end, neededMs),
    chain: end.trail.chain,
  }));
  const hasSoundWay = findings.some(({ level }) => level === 'pass');
  return findings.map((finding, index) =>
    finding.level === 'failure' && hasSoundWay && ends[index]?.trail.isConditional
      ? {
          ...finding,
          level: 'note',
          message: `This branch of the script fails if it is taken. ${finding.message}`,
        }
      : finding,
  );
}
