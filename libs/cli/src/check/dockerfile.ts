import { posix } from 'node:path';
import {
  DockerfileParser,
  type Instruction,
  type JSONInstruction,
  type PropertyInstruction,
  type From,
} from 'dockerfile-ast';
import { readCopied, type Copy } from './copies.js';
import { Refusal, type Command, type Image, type Place, type Written } from './model.js';

/** An image, as it stands after some of its instructions. */
interface Stage {
  name?: string;
  at: Place;
  entrypoint?: Command;
  command?: Command;
  /** An `ENTRYPOINT` drops a `CMD` that came from an earlier stage. */
  hasOwnCommand: boolean;
  variables: Map<string, Written<string | undefined>>;
  workdir: string;
  shellWords: string[];
  shell: Image['shell'];
  isNodeImage: boolean;
  hasCorepack: boolean;
  copies: Copy[];
}

function onBase(image: string, at: Place): Stage {
  const name = posix.basename(image.replace(/@.*/, ''));
  const isNodeImage = /^node(:|$)/.test(name) && !name.includes('$');
  const hasDash = isNodeImage || /^(debian|ubuntu)(:|$)/.test(name);
  return {
    at,
    hasOwnCommand: false,
    variables: new Map(),
    workdir: '/',
    shellWords: ['/bin/sh', '-c'],
    shell: /alpine|^busybox/.test(name) ? 'busybox' : hasDash ? 'dash' : undefined,
    isNodeImage,
    hasCorepack: false,
    copies: [],
  };
}

/** The words of the list form. Docker takes anything that is not valid JSON for the shell form. */
function listOf(instruction: Instruction): string[] | undefined {
  try {
    const list: unknown = JSON.parse(instruction.getArgumentsContent() ?? '');
    return Array.isArray(list) ? list.map(String) : undefined;
  } catch {
    return undefined;
  }
}

const wordsOf = (instruction: Instruction): string[] =>
  listOf(instruction) ??
  instruction.getExpandedArguments().map((one) => one.getValue().replace(/^"(.*)"$/, '$1'));

function copyOf(instruction: Instruction, at: Place, stage: Stage, stages: Stage[]): Copy {
  const content = instruction.getArgumentsContent() ?? '';
  const [, heredocTarget, body] = /^<<-?\S+\s+(\S+)\n([^]*)\n.*$/.exec(content) ?? [];
  const sources = wordsOf(instruction);
  const target = heredocTarget ?? sources.pop() ?? '.';
  const from = (instruction as JSONInstruction)
    .getFlags()
    .find((flag) => flag.getName() === 'from')
    ?.getValue();
  const other = from
    ? (stages.find(({ name }) => name === from.toLowerCase()) ?? stages[Number(from)])
    : undefined;
  return {
    sources,
    target: posix.resolve(stage.workdir, target),
    from: from ? (other === stage ? [] : (other?.copies ?? [])) : undefined,
    inline: body === undefined ? undefined : { file: at.file, text: body, firstLine: at.line + 1 },
  };
}

function apply(instruction: Instruction, at: Place, stage: Stage, stages: Stage[]): void {
  const keyword = instruction.getKeyword();
  const content = instruction.getArgumentsContent() ?? '';
  const command = (): Command => ({
    value: listOf(instruction) ?? [...stage.shellWords, content],
    at,
    write: (words) => `${keyword} [${words.map((word) => JSON.stringify(word)).join(', ')}]`,
  });
  switch (keyword) {
    case 'CMD':
      stage.command = command();
      stage.hasOwnCommand = true;
      break;
    case 'ENTRYPOINT':
      stage.entrypoint = command();
      if (!stage.hasOwnCommand) stage.command = undefined;
      break;
    case 'SHELL':
      stage.shellWords = listOf(instruction) ?? stage.shellWords;
      break;
    case 'WORKDIR':
      stage.workdir = posix.resolve(stage.workdir, wordsOf(instruction).join(' '));
      break;
    case 'ENV':
      for (const property of (instruction as PropertyInstruction).getProperties()) {
        const value = property.getValue() ?? '';
        // A build argument may replace what is written here.
        stage.variables.set(property.getName(), {
          value: value.includes('$') ? undefined : value,
          at,
        });
      }
      break;
    case 'RUN':
      stage.hasCorepack ||= /\bcorepack\s+enable\b/.test(content);
      break;
    case 'COPY':
    case 'ADD':
      stage.copies.push(copyOf(instruction, at, stage, stages));
  }
}

/** `contexts` are the folders in which the files that it copies may be. `target` is a stage's name, and the default is the last. */
export function readImage(
  file: string,
  text: string,
  contexts: readonly string[],
  target?: string,
): Image {
  const stages: Stage[] = [];
  for (const instruction of DockerfileParser.parse(text).getInstructions()) {
    const at = { file, line: instruction.getRange().start.line + 1 };
    const stage = stages.at(-1);
    if (instruction.getKeyword() !== 'FROM') {
      if (stage) apply(instruction, at, stage, stages);
      continue;
    }
    const [base = ''] = wordsOf(instruction);
    const parent = stages.find(({ name }) => name === base.toLowerCase());
    const inherited = parent && {
      ...parent,
      at,
      hasOwnCommand: false,
      variables: new Map(parent.variables),
      copies: [...parent.copies],
    };
    stages.push({
      ...(inherited ?? onBase(base, at)),
      name: (instruction as From).getBuildStage()?.toLowerCase(),
    });
  }
  const stage = target ? stages.find(({ name }) => name === target.toLowerCase()) : stages.at(-1);
  if (!stage)
    throw new Refusal(
      target
        ? `${file} has no stage named ${target}.`
        : `${file} has no FROM, so it is no Dockerfile.`,
    );
  return { ...stage, read: (path) => readCopied(path, stage.copies, contexts) };
}
