import { fixture } from '../../../test/support/apps';

it.each([
  ['at boot', { handlesSignals: true }, 1],
  ['after the boot', { handlesSignals: true, launchesLater: true }, 1],
  ['with its listeners off', { handlesSignals: false }, 0],
])(
  'a browser that is launched %s gets this many warnings: %j, %d',
  async (_when, config, count) => {
    const app = await fixture('puppeteer', config);
    await app.saw('launched');
    const { output } = await app.stop();
    expect(output.split('Puppeteer closes its browser').length - 1).toBe(count);
  },
);
