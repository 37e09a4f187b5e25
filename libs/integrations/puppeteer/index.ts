import type { Integration } from '../../kit/src/contract/built-in.js';
import { log } from '../../kit/src/log.js';

/** The source of Puppeteer's signal listener, in its newer and older versions. */
const CLOSES_BROWSER = /\bprocessListeners\b|case ['"]SIGINT['"]:\s*this\.kill\(\)/;

/** Warns of a browser that would close under running requests. The search also runs at the signal, since a request may have started it. */
export const puppeteer: Integration = {
  name: 'puppeteer',
  setup(context) {
    let hasWarned = false;
    const listeners = (): object[] => [
      ...process.listeners('SIGTERM'),
      ...process.listeners('SIGINT'),
    ];
    context.each({ has: [], in: listeners }, (listener) => {
      if (hasWarned || !CLOSES_BROWSER.test(Function.prototype.toString.call(listener))) return;
      hasWarned = true;
      log.warn(
        'Puppeteer closes its browser at the signal, under running requests. Pass handleSIGTERM, ' +
          'handleSIGINT and handleSIGHUP as false to launch(), and close the browser in a hook.',
      );
    });
  },
};
