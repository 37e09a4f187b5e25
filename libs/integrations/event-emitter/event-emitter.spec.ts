import { fromARoute } from '../../../test/conformance/drivers';
import { describeSource } from '../../../test/conformance/roles';
import { expectClean, expectOrder, fixture } from '../../../test/support/apps';
import { sink } from '../../../test/support/http';

for (const name of ['@OnEvent', '@OnEvent, request-scoped']) {
  describeSource(name, {
    builtIn: 'event-emitter',
    fixture: 'event-emitter',
    inPlan: 'event listeners',
    named: /^Listener.work$/,
    ...fromARoute,
  });
}

it.each([false, true])(
  'a listener keeps its results and errors, and a loop from the boot is not awaited (under Sentry: %s)',
  async (underSentry) => {
    const sentry = await sink();
    const dsn = underSentry ? sentry.dsn : undefined;
    const app = await fixture('listeners', { options: { graceMs: 600_000 } }, { dsn });
    await app.saw('at slow');
    app.signal();
    await app.saw('after Http');
    app.open('slow');
    const exit = await app.waitForExit();

    expectClean(exit);
    expectOrder(exit, ['looping', 'past slow', 'after Jobs']);
    expect(JSON.parse(/@ seen (.*)/.exec(exit.output)[1])).toEqual({
      // Sentry's own wrapper is async, and takes any number of arguments.
      ...(underSentry ? { sync: {}, arity: 0 } : { sync: 4, arity: 1 }),
      metadata: 'double',
      emitted: [8],
      error: 'loud failure',
    });
    expect(exit.output).toMatch(/ERROR \[Event\] quiet failure/);
    expect(sentry.errors().sort()).toEqual(underSentry ? ['loud failure', 'quiet failure'] : []);
  },
);
