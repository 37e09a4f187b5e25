import {
  drains,
  expectClean,
  expectOrder,
  faults,
  fixture,
  NEST_MAJOR,
  said,
  planIn,
} from './support/apps';

const HOOKS = ['Shared', 'Deep', 'Twice', 'Frozen', 'Transient', 'Guard'].flatMap((owner) =>
  ['destroy', 'before', 'shutdown'].map((hook) => `${owner}.${hook}`),
);
const hooksIn = (exit) => said(exit).filter((event) => HOOKS.includes(event));
const expectEachHookOnce = (exit) => expect(hooksIn(exit).sort()).toEqual([...HOOKS].sort());

describe('the sequence', () => {
  it.each([false, true])(
    'runs drains, hooks and late drains in order (imported last: %s)',
    async (importLast) => {
      const app = await fixture('hooks', { adapter: 'express', importLast, tracked: 1 });
      app.signal();
      await app.saw('after Http');
      app.open('mail');
      const exit = await app.waitForExit();

      expectClean(exit);
      expectEachHookOnce(exit);
      const hooks = hooksIn(exit);
      expectOrder(exit, [
        'past mail',
        'Early.destroy',
        'after Sockets',
        ...hooks,
        'Late.release',
        'last',
        'report true',
        'finished true',
      ]);
      expect(said(exit)).toEqual(expect.arrayContaining(['signal SIGTERM', 'reason "SIGTERM"']));
      expect(said(exit)).not.toContain('removed');
      expect(said(exit)).not.toContain('deadline');
      expect(drains(exit).map(({ name }) => name)).toEqual(
        expect.arrayContaining(['Deep.onModuleDestroy', 'lease']),
      );
    },
  );

  it('keeps the order of hooks that this version of Nest has', async () => {
    const exit = await (await fixture('hooks')).stop();
    const modules = NEST_MAJOR === 10 ? ['Deep', 'Frozen'] : ['Frozen', 'Deep', 'Shared'];
    expectOrder(
      exit,
      ['destroy', 'before', 'shutdown'].flatMap((hook) =>
        modules.map((owner) => `${owner}.${hook}`),
      ),
    );
  });

  it('awaits a promise that a hook tracks, and runs a drain registered too late', async () => {
    const app = await fixture('hooks', { lateWork: true });
    app.signal();
    await app.saw('Late.release');
    app.open('late mail');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['too late', 'past late mail', 'last']);
  });

  it('logs the plan with its window once, the reason, and one summary', async () => {
    const { output } = await (await fixture('hooks', { adapter: 'express' })).stop();
    expect(planIn(output)).toMatch(/more than 27 s.*http \(HTTP requests.*cluster \(lease\)/);
    expect(output.match(/\[Shutdown\] \S.*/g)).toEqual([
      expect.stringContaining('Shutdown plan'),
      expect.stringContaining('Shutting down (SIGTERM)'),
      expect.stringMatching(/Shutdown complete in .* drains done/),
    ]);
  });
});

describe('the time of a hook', () => {
  it('is 22 s or more by default, and the plan says what each kind of work may take', async () => {
    const app = await fixture('situations', { scenario: 'library', adapter: 'express' });
    const [, ...seconds] = await app.waitForOutput(
      /http .* up to (\S+) s\n[^]*services .* up to (\S+) s for a hook/,
    );
    const [request, hook] = seconds.map(Number);
    expect(hook).toBeGreaterThanOrEqual(22);
    expect(app.output).not.toContain('track()');
    app.open('library');
    const { report } = await app.stop();
    const budget = (phase: string) =>
      report.phases.find(({ name }) => name === phase).budgetMs / 1_000;
    expect(request).toBeGreaterThanOrEqual(18);
    expect(planIn(app.output)).not.toMatch(/delay|tracked|dispose/);
    expect(budget('services')).toBeGreaterThan(22);
  });

  it('leaves the later hooks and the database time when it is used up', async () => {
    const exit = await (
      await fixture('situations', { scenario: 'library', options: { graceMs: 3_000 } })
    ).stop();
    expect(faults(exit)).toMatchObject([
      { name: 'JobRunner.onModuleDestroy', status: 'timed-out' },
    ]);
    expect(said(exit)).toContain('pool closed');
  });

  it("can be set on a class that is not the app's own", async () => {
    const exit = await (
      await fixture('situations', { scenario: 'library', timeoutMs: 100 })
    ).stop();
    expect(faults(exit)).toMatchObject([{ name: 'JobRunner.onModuleDestroy', priority: 300 }]);
  });
});

it('tells a script with no source of work to track its main promise', async () => {
  const { output } = await fixture('situations');
  expect(planIn(output)).toMatch(/No server or worker was found.*track\(\)/);
});

describe('faults', () => {
  const options = { graceMs: 2_000 };

  it.each([
    ['Deep.destroy', 'throw', 'Deep.onModuleDestroy', 'failed'],
    ['Deep.destroy', 'hang', 'Deep.onModuleDestroy', 'timed-out'],
    ['Frozen.before', 'throw', 'Frozen.beforeApplicationShutdown', 'failed'],
    ['Frozen.shutdown', 'hang', 'Frozen.onApplicationShutdown', 'timed-out'],
    ['Early.destroy', 'hang', 'Early.onModuleDestroy', 'timed-out'],
    ['Early.destroy', 'reject', 'unhandledRejection', 'failed'],
    ['dispose', 'hang', 'NestApplication.dispose', 'timed-out'],
    ['dispose', 'throw', 'NestApplication.dispose', 'failed'],
    ['onReport', 'hang', 'onReport', 'timed-out'],
  ])('%s that does %s is named, and skips nothing', async (where, fault, name, status) => {
    const app = await fixture('hooks', { adapter: 'express', options, faults: { [where]: fault } });
    const exit = await app.stop();

    expect(exit).toMatchObject({ code: 1, report: { ok: false } });
    expect(faults(exit)).toMatchObject([{ name, status }]);
    expectEachHookOnce(exit);
    expectOrder(exit, ['Late.release', 'last', 'onReport']);
    expect(JSON.stringify(exit.report)).not.toMatch(/hunter2|abc/);
  });

  it('exits 1, not 0, when a hook hangs and nothing else holds the event loop', async () => {
    const config = {
      options,
      adapter: 'express',
      faults: { 'Deep.shutdown': 'hang', 'Shared.shutdown': 'hang' },
    };
    const exit = await (await fixture('hooks', config)).stop();
    expect(exit.code).toBe(1);
    expect(faults(exit)).toHaveLength(2);
  });

  it("aborts a drain's own signal at its timeoutMs, and not deadlineSignal", async () => {
    const exit = await (
      await fixture('hooks', { leaseTimeoutMs: 50, faults: { 'Late.release': 'hang' } })
    ).stop();
    expect(faults(exit)).toMatchObject([{ name: 'lease', priority: 600, status: 'timed-out' }]);
    expectOrder(exit, ['lease aborted', 'last']);
    expect(said(exit)).not.toContain('deadline');
  });

  it('says what it waits for, and caps the list', async () => {
    const exit = await (
      await fixture('hooks', { tracked: 30, options: { phases: { jobs: { timeoutMs: 4_500 } } } })
    ).stop();
    expect(exit.output).toMatch(/waiting for tracked promises \(mail 0, .* and 10 more\)/);
    expect(faults(exit)).toMatchObject([{ name: 'tracked promises', pending: { count: 30 } }]);
    expect(faults(exit)[0].pending.items).toHaveLength(20);
    expect(exit.report.phases.find(({ name }) => name === 'jobs').budgetMs).toBe(4_500);
    expectOrder(exit, ['deadline', 'after Jobs']);
  });

  it('says what was running when other code calls process.exit', async () => {
    const exit = await (await fixture('hooks', { faults: { 'Late.release': 'exit' } })).stop();
    expect(exit).toMatchObject({ code: 7, report: { ok: false } });
    expect(exit.output).toContain('process.exit(7) was called in mid-drain. Still running: lease');
  });
});
