// What every integration must do in its role, on real servers. Each check also runs with the
// integration disabled, and must then fail. The role of a resource is in resource.ts.
import {
  expectClean,
  expectOrder,
  faults,
  fixture,
  itOnce,
  planIn,
  said,
  type Fixture,
} from '../support/apps';
import { relay } from '../support/relay';
import { keyspace, redis } from '../support/stores';

export const PAYLOAD = 'a card number';
/** Far longer than a spec may take, so a shutdown that waits for it fails. */
export const FOR_GOOD = { graceMs: 600_000 };
export const CLOSE = 'SIGWINCH';

/** A relay, or a server of one test's own. */
type Server = Pick<
  Awaited<ReturnType<typeof relay>>,
  'become' | 'closed' | 'connections' | 'heard' | 'release'
>;

interface Extras {
  config?: object;
  env?: object;
  server?: Server;
  /** For a library that still talks to its server when the app is ready. */
  untilIdle?(app: Fixture): Promise<unknown>;
}

export interface Subject<Driver> {
  /** The name in `disable`. */
  builtIn: string;
  /** Its name in the plan. */
  inPlan?: string;
  /** Sets up what one run needs. `through` puts a relay in front of the library's server. */
  setUp(
    tools: ReturnType<typeof keyspace> & { through(url: string): Promise<string> },
  ): Promise<Driver & Extras>;
  hasServer?: boolean;
  /** The fixture that has it, if not `subjects`. */
  fixture?: string;
}

type Config = { options?: object; [key: string]: unknown };

export async function start<Driver>(
  name: string,
  subject: Subject<Driver>,
  config: Config,
  relayOptions?: Parameters<typeof relay>[1],
) {
  const keys = keyspace();
  let server: Server;
  const through = async (url: string) => (server = await relay(url, relayOptions)).url;
  const driver = await subject.setUp({ ...keys, through });
  const env = { ...keys.env, RESULTS_URL: process.env.REDIS_URL, ...driver.env };
  const file = subject.fixture ?? 'subjects';
  const startOne = (more = {}) =>
    fixture(file, { subject: name, ...driver.config, ...config, ...more }, { env });
  return {
    app: await startOne(),
    startAnother: startOne,
    driver,
    server: driver.server ?? server,
    prefix: keys.prefix,
  };
}

function itFailsWhenDisabled(subject: Subject<unknown>, check: (config: object) => Promise<void>) {
  itOnce('is the only reason for that: disabled, the same check fails', () =>
    // It must fail by an assertion, and not because the app could not start. A handler that is a
    // provider's method would be saved as a provider call, so those are not awaited either.
    expect(
      check({ options: { disable: [subject.builtIn], trackProviders: false } }),
    ).rejects.toHaveProperty('matcherResult'),
  );
}

export function itOutlivesItsServer(name: string, subject: Subject<unknown>) {
  if (!subject.hasServer) return;
  itOnce.each(['stopped', 'frozen'] as const)(
    'costs only short caps with its server %s',
    async (state) => {
      const { app, driver, server } = await start(name, subject, { options: FOR_GOOD, idle: true });
      await driver.untilIdle?.(app);
      server.become[state]();
      const exit = await app.stop();
      expect(said(exit)).toContain('report');
      expect(exit.code).toBe(exit.report.ok ? 0 : 1);
      expect(exit.output).not.toMatch(/(uncaughtException|unhandledRejection) failed/);
    },
  );
}

export interface SourceDriver {
  /** Sends a piece of work. Resolves once it is on its way, to a way to ask what became of it. */
  send(
    app: Fixture,
    id: string,
  ): Promise<() => Promise<'acknowledged' | 'returned' | 'refused' | undefined>>;
}

export type SourceSubject = Subject<SourceDriver> & {
  /** What the report calls a piece of its work. */
  named: RegExp;
  /** What becomes of work that is sent after the stop. Left out for a bus inside the app, which never stops. */
  late?: 'returned' | 'refused';
  /** A hybrid app's transport stops only after the requests. */
  stopsAfter?: 'after Http';
  /** Whether work that gives up goes back to where it came from. */
  returnsWork?: boolean;
};

export function describeSource(name: string, subject: SourceSubject) {
  async function finishesRunningWork(config: object, signal = 'SIGTERM') {
    const { app, driver, prefix } = await start(name, subject, config);
    const first = await driver.send(app, 'first');
    await app.saw('at first');
    app.signal(signal);
    await app.saw(subject.stopsAfter ?? 'after Intake');
    const second = subject.late && (await driver.send(app, 'second'));
    ['first', 'second'].forEach(app.open);
    const exit = await app.waitForExit();

    expect(await redis().lrange(`${prefix}:done`, 0, -1)).toEqual(['first']);
    expect(await first()).toBe('acknowledged');
    if (second) expect(await second()).toBe(subject.late);
    expect(said(exit)).not.toContain('at second');
    expectOrder(exit, ['past first', 'destroy']);
    expectClean(exit);
    return exit;
  }

  describe(`${name}, as a source`, () => {
    it('finishes running work once and before any hook, and takes no more', async () => {
      const { output } = await finishesRunningWork({});
      expect(planIn(output)).toMatch(new RegExp(subject.inPlan));
    });

    itFailsWhenDisabled(subject, async (config) => void (await finishesRunningWork(config)));
    itOutlivesItsServer(name, subject);

    it('does the same when imported last and closed by the app, and leaves nothing open', async () => {
      expect(
        said(await finishesRunningWork({ importLast: true, heldUntilClose: true }, CLOSE)),
      ).toContain('closed');
    });

    it('tells work that overruns, names it without its payload, and returns it if it can', async () => {
      const { app, driver } = await start(name, subject, { options: { graceMs: 2_500 } });
      const first = await driver.send(app, 'first');
      await app.saw('at first');
      const exit = await app.stop();
      expect(exit.code).toBe(1);
      expectOrder(exit, ['deadline', 'destroy']);
      expect(faults(exit).flatMap(({ pending }) => pending?.items)).toContainEqual(
        expect.stringMatching(subject.named),
      );
      expect(JSON.stringify(exit.report)).not.toContain(PAYLOAD);
      if (subject.returnsWork) expect(await first()).toBe('returned');
    });
  });
}

export type SinkSubject = Subject<{ received(): string }> & {
  /** What else must have arrived. */
  lastLines?: RegExp;
};

export function describeSink(name: string, subject: SinkSubject) {
  async function getsTheLastFault(config: object) {
    const { app, driver } = await start(name, subject, config);
    const exit = await app.stop();
    expect(driver.received()).toContain('last fault');
    if (subject.lastLines) expect(driver.received()).toMatch(subject.lastLines);
    expect(faults(exit).map((fault) => fault.name)).toEqual(['last fault']);
  }

  describe(`${name}, as a sink`, () => {
    it('gets the last fault', () => getsTheLastFault({}));

    itFailsWhenDisabled(subject, getsTheLastFault);
    itOutlivesItsServer(name, subject);

    it('skips no step when a hook has closed it', async () => {
      const exit = await (
        await start(name, subject, { closes: true, importLast: true })
      ).app.stop();
      expectOrder(exit, ['database', 'report']);
      expect(faults(exit).map((fault) => fault.name)).toEqual(['last fault']);
    });

    it('leaves nothing open after app.close()', async () => {
      const exit = await (
        await start(name, subject, { heldUntilClose: true })
      ).app.stop({ signal: CLOSE });
      expect([exit.code, said(exit).at(-1)]).toEqual([0, 'closed']);
    });
  });
}
