import { Logger } from '@nestjs/common';

const logger = new Logger('Shutdown');

/** Names, reasons and job ids are the users' text: they cannot start a line or move a cursor. */
function oneLine(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** A stack repeats its error's message, so only its frames may start a line. */
function escapeStack(stack: string): string {
  return stack
    .split(/\n(?= {4}at )/)
    .map(oneLine)
    .join('\n');
}

/** An app may end its logger in a hook. The shutdown goes on, and its lines go to stderr. */
function write(level: 'log' | 'warn' | 'error', text: string, ...stack: string[]): void {
  const line = oneLine(text);
  try {
    logger[level](line, ...stack);
  } catch {
    console.error(`[Shutdown] ${line}`);
  }
}

export const log = {
  info: (text: string): void => write('log', text),
  warn: (text: string): void => write('warn', text),
  error(text: string, cause?: unknown): void {
    const { stack } = Object(cause) as Partial<Error>;
    if (typeof stack === 'string') write('error', text, escapeStack(stack));
    else write('error', text);
  },
  /** Writes the lines that `bufferLogs` still holds. */
  flush(): void {
    try {
      Logger.flush();
    } catch {
      // The logger has ended, and nothing else can take them.
    }
  },
};

/** For a private member of another library that is not where this package expects it. */
export function warnMissing(member: string, version?: string): void {
  log.warn(
    `${member} is missing${version ? ` in version ${version}` : ''}, so what depends on it will not be drained. ` +
      'Check the installed version against docs/compatibility.md of nestjs-drain.',
  );
}
