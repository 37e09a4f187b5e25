import { Logger } from '@nestjs/common';

const logger = new Logger('Shutdown');

/** Names, reasons and job ids are the users' text: they cannot start a line or move a cursor. */
function oneLine(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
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
    if (typeof stack === 'string') write('error', text, stack);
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

/** For an undocumented part of a peer that is not where this library expects it. */
export function warnMissingSeam(seam: string): void {
  log.warn(
    `${seam} is missing, so what depends on it will not be drained. ` +
      'Check the installed version against docs/compatibility.md of nestjs-drain.',
  );
}
