import { FOR_GOOD } from '../../../test/conformance/roles';
import { expectClean, fixture } from '../../../test/support/apps';
import { call } from '../../../test/support/http';

const start = (config: object) =>
  fixture('terminus', { adapter: 'express', options: FOR_GOOD, ...config });

describe('Terminus', () => {
  it('fails its check at the signal, and its timeout is the delay', async () => {
    const app = await start({ sleepMs: 300_000 });
    expect(await call(`${app.url}/health`)).toMatchObject({ status: 200 });
    app.signal();
    await app.waitForOutput('still serving for 300000 ms');
    expect(await call(`${app.url}/health`)).toMatchObject({ status: 503 });
    expect(await call(app.url)).toMatchObject({ status: 200 });
  });

  it('does not sleep again after a delay that is longer', async () => {
    const exit = await (await start({ sleepMs: 100, options: { delayMs: 200 } })).stop();
    expectClean(exit);
    expect(exit.output).toContain('still serving for 200 ms');
    expect(exit.output).not.toContain('Awaiting');
  });

  it('gets a warning at boot if it does not fit in the grace', async () => {
    const { output } = await start({ sleepMs: 30_000, options: {} });
    expect(output).toMatch(/WARN.*gracefulShutdownTimeoutMs \(30000\).*graceMs \(25000\)/);
  });
});
