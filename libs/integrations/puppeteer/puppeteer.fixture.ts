// Puppeteer's own launcher adds the listeners. Any program serves as its browser.
import { launch } from '@puppeteer/browsers';
import { boot, optionsOf, say } from '../../../test/fixtures/harness.js';

const config = optionsOf('handlesSignals', 'launchesLater');

function startBrowser() {
  const handles = config.handlesSignals;
  launch({
    executablePath: 'sleep',
    args: ['60'],
    handleSIGTERM: handles,
    handleSIGINT: handles,
    handleSIGHUP: handles,
  });
  say('launched');
}

if (!config.launchesLater) startBrowser();
void boot({}, { lingerMs: 0 }).then(() => config.launchesLater && startBrowser());
