import { describeSource } from '../../../test/conformance/roles';
import { expectClean, expectOrder, faults, fixture, said } from '../../../test/support/apps';

describeSource('schedule', {
  fixture: 'schedule-source',
  builtIn: 'schedule',
  inPlan: 'schedule ticks',
  named: /^Ticks.work$/,
  late: 'refused',
  setUp: async () => ({
    // A tick has no sender. The next one does this piece, if there is a next one.
    async send(app, id) {
      app.open(`send ${id}`);
      return async () => (app.output.includes(`@ past ${id}`) ? 'acknowledged' : 'refused');
    },
  }),
});

describe('@nestjs/schedule', () => {
  it.each(['cron', 'interval', 'timeout', 'dynamic'])(
    'finishes a running %s tick',
    async (slow) => {
      const app = await fixture('schedule', { slow });
      await app.saw(`at ${slow}`);
      app.signal();
      await app.saw('after Http');
      app.open(slow);
      const exit = await app.waitForExit();
      expectClean(exit);
      expect(said(exit).lastIndexOf(`past ${slow}`)).toBeLessThan(said(exit).indexOf('after Jobs'));
      expectOrder(exit, ['after Jobs', 'destroy']);
      expect(said(exit)).toContain(`past ${slow}`);
    },
  );

  it('warns at boot of a private method that a later version has renamed', async () => {
    const { output } = await fixture('schedule', { renamed: 'wrapFunctionInTryCatchBlocks' });
    expect(output).toMatch(/WARN.*@nestjs\/schedule.*wrapFunctionInTryCatchBlocks is missing/);
  });

  it('starts no tick after the signal', async () => {
    const app = await fixture('schedule', { timeoutMs: 1_000, outwaits: true });
    await app.saw('tick by hand');
    const events = said(await app.stop());
    expect(events).toContain('every schedule was due');
    expect(
      events.slice(events.indexOf('stopping')).filter((event) => event.startsWith('tick')),
    ).toEqual([]);
  });

  it.each([
    ['cron', 'Tasks.cron'],
    ['interval', 'Tasks.interval'],
    ['timeout', 'Tasks.timeout'],
    ['dynamic', 'dynamic'],
  ])('names a %s tick that overruns', async (slow, name) => {
    const app = await fixture('schedule', {
      slow,
      options: { phases: { jobs: { timeoutMs: 200 } } },
    });
    await app.saw(`at ${slow}`);
    const [fault] = faults(await app.stop());
    expect([fault.name, fault.pending.items[0]]).toEqual(['schedule ticks', name]);
  });
});
