import { expectClean, expectOrder, faults, fixture, said } from '../support/apps';
import { pressCtrlC } from '../support/terminal';

const start = (config = {}, ready = 'at rows') => fixture('commander', config, { ready });

async function signalThenGoOn(config = {}) {
  const app = await start(config);
  app.signal();
  await app.saw('after Http');
  app.open('rows');
  return app.waitForExit();
}

describe('a nest-commander command', () => {
  it('finishes before any hook', async () => {
    const exit = await signalThenGoOn();
    expectClean(exit);
    expectOrder(exit, ['imported', 'destroy']);
    expect(exit.output).not.toContain('track()');
  });

  it('that fails during the shutdown exits 1', async () => {
    const exit = await signalThenGoOn({ fails: true });
    expect(exit.code).toBe(1);
    expect(faults(exit)).toMatchObject([{ name: 'command', error: { message: 'a bad row' } }]);
  });

  it('that overruns exits 1', async () => {
    const exit = await (
      await start({ options: { graceMs: 1_000, trackProviders: { afterHooks: true } } })
    ).stop();
    expect(exit.code).toBe(1);
    expect(faults(exit)).toMatchObject([{ name: 'command', status: 'timed-out' }]);
  });

  it('that never got to start exits 1', async () => {
    const exit = await (await start({ slowStart: true }, 'at start')).stop();
    expect(exit.code).toBe(1);
    expect(said(exit)).not.toContain('imported');
  });

  it.each([undefined, true])(
    'is ended at once by Ctrl+C, with its hooks, and exits 130 (trackProviders: %s)',
    async (trackProviders) => {
      const { code, screen } = await pressCtrlC(
        'commander',
        { options: { graceMs: 600_000, trackProviders } },
        ['@ at rows'],
      );
      expect(code).toBe(130);
      expect(screen).toContain('@ destroy');
    },
  );
});
