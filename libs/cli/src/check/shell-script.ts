// Finds the commands with which a shell script ends, since one of those is the app.
import { forEachChild, parse, type Command, type Statement, type SyntaxNode } from 'unbash';

/** What scripts do around the app's own command. */
const ASIDES = new Set(
  'echo printf exit return wait trap true false : sleep tail kill rm set unset export cd'.split(
    ' ',
  ),
);
const MAX_CALL_DEPTH = 10;

/** How a command stands in its script. */
interface Position {
  /** Nothing can run after it, so a shell that is able to may hand its process over. */
  readonly isLast: boolean;
  /** It runs in the background, a pipeline or a subshell, where even `exec` leaves the shell in front. */
  readonly isApart: boolean;
  /** It is in one branch of several. */
  readonly isConditional: boolean;
}

export interface Start extends Position {
  /** Without `exec`, and with the variables that are set before it. */
  readonly words: string[];
  readonly hasExec: boolean;
  /** Where its name is in the text, and where it ends. */
  readonly from: number;
  readonly to: number;
  readonly isAlone: boolean;
}

export function splitWords(text: string): string[] {
  const command = parse(
    text.replace(/\s*\n\s*/g, (gap, at: number) => (isQuoted(text, at) ? gap : ' ')),
  ).commands[0]?.command;
  return command?.type === 'Command' ? wordsOf(command, []) : text.trim().split(/\s+/);
}

const isQuoted = (text: string, at: number): boolean =>
  /["']/.test(text.slice(0, at).replace(/"[^"]*"|'[^']*'/g, ''));

function wordsOf({ name, args }: Command, scriptArgs: readonly string[]): string[] {
  return [...(name ? [name] : []), ...args].flatMap((word) => {
    if (word.type === 'Assignment') return word.text;
    return /^\$([@*]|\{[@*]\})$/.test(word.value) ? scriptArgs : word.value;
  });
}

class Script {
  readonly starts: Start[] = [];
  private readonly functions = new Map<string, SyntaxNode>();
  private depth = 0;

  constructor(
    private readonly statements: readonly Statement[],
    private readonly args: readonly string[],
  ) {
    for (const { command } of statements)
      if (command.type === 'Function') this.functions.set(command.name.value, command.body);
    this.endOf(statements, { isLast: true, isApart: false, isConditional: false });
  }

  /** Takes the last statement that is no aside, and from those before it what goes on running or may replace the shell. */
  private endOf(statements: readonly Statement[], position: Position): void {
    let hasEnd = false;
    for (const statement of statements.toReversed()) {
      const before = this.starts.length;
      const isLast = position.isLast && statement === statements.at(-1);
      if (statement.background)
        this.visit(statement.command, { ...position, isLast: false, isApart: true });
      else if (hasEnd) this.execsIn(statement.command, position);
      else this.visit(statement.command, { ...position, isLast });
      hasEnd ||= this.starts.length > before;
    }
  }

  private execsIn(node: SyntaxNode, position: Position): void {
    if (node.type === 'Function') return;
    if (node.type !== 'Command') forEachChild(node, (child) => this.execsIn(child, position));
    else if (node.name?.value === 'exec') this.add(node, { ...position, isConditional: true });
  }

  private visit(node: SyntaxNode, position: Position): void {
    const branch = { ...position, isConditional: true };
    const apart = { ...position, isLast: false, isApart: true };
    switch (node.type) {
      case 'Command':
        return this.add(node, position);
      case 'Pipeline':
        return node.commands.forEach((one) =>
          this.visit(one, node.commands.length > 1 ? apart : position),
        );
      case 'AndOr':
        for (const one of node.commands.toReversed()) {
          const before = this.starts.length;
          this.visit(one, { ...position, isLast: position.isLast && one === node.commands.at(-1) });
          if (this.starts.length > before) break;
        }
        return;
      case 'If':
        for (const list of [node.then, ...node.elif.map(({ then }) => then), node.else])
          if (list) this.endOf(list.commands, branch);
        return;
      case 'Case':
        return node.items.forEach(({ body }) => this.endOf(body.commands, branch));
      case 'While':
      case 'For':
        return this.endOf(node.body.commands, { ...position, isLast: false });
      case 'Subshell':
        return this.endOf(node.body.commands, apart);
      case 'BraceGroup':
        return this.endOf(node.body.commands, position);
      case 'Redirected':
        return this.visit(node.command, position);
    }
  }

  private add(command: Command, position: Position): void {
    const words = wordsOf(command, this.args);
    const hasExec = words[0] === 'exec';
    const [program, ...rest] = hasExec ? words.slice(1) : words;
    if (!program || !command.name || ASIDES.has(program)) return;
    const body = this.functions.get(program);
    if (body) {
      if (this.depth++ < MAX_CALL_DEPTH) this.visit(body, { ...position, isLast: false });
      return;
    }
    const variables = command.prefix.flatMap((one) =>
      one.type === 'Assignment'
        ? `${one.name}=${one.value.type === 'Word' ? one.value.value : ''}`
        : [],
    );
    this.starts.push({
      ...position,
      words: [...variables, program, ...rest],
      hasExec,
      from: command.name.pos,
      to: command.end,
      isAlone:
        this.statements.length === 1 &&
        this.statements[0]?.command === command &&
        variables.length === 0,
    });
  }
}

/** `args` are what `"$@"` stands for. Returns where the text is broken, if it is. */
export function startsOf(text: string, args: readonly string[]): Start[] | { brokenAt: number } {
  const { commands, errors: [error] = [] } = parse(text);
  return error ? { brokenAt: error.pos } : new Script(commands, args).starts;
}
