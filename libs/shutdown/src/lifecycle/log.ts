import { Logger } from '@nestjs/common';

const logger = new Logger('Shutdown');

/** Names, reasons and job ids are the users' text: they cannot start a line or move a cursor. */
function oneLine(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export const log = {
  info: (text: string): void => logger.log(oneLine(text)),
  warn: (text: string): void => logger.warn(oneLine(text)),
  error(text: string, cause?: unknown): void {
    const { stack } = Object(cause) as Partial<Error>;
    if (typeof stack === 'string') logger.error(oneLine(text), stack);
    else logger.error(oneLine(text));
  },
};

/** For an undocumented part of a peer that is not where this library expects it. */
export function warnMissingSeam(seam: string): void {
  log.warn(
    `${seam} is missing, so what depends on it will not be drained. ` +
      'Check the installed version against the peer ranges of nestjs-drain.',
  );
}
