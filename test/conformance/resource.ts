// What every resource must do, and what a store of the app's own must do besides.
import { setTimeout as sleep } from 'node:timers/promises';
import { expectClean, expectOrder, itOnce, planIn, said } from '../support/apps';
import { CLOSE, FOR_GOOD, itOutlivesItsServer, start, type Subject } from './roles';

export type ResourceSubject = Subject<{
  stored(): Promise<string[]>;
  /** Ends the connections to the server that are not the app's. */
  hangUp?(): Promise<void>;
}> & {
  /** What a client sends last when it closes politely. */
  goodbye?: RegExp;
  /** Makes it a store of the app's own: the method and arguments by which an app may close it. */
  ownCall?: [method: string, ...args: unknown[]];
  /** Whether its close sends what nobody has awaited. The last write is then such a one. */
  flushes?: boolean;
  /** Whether it lets the process end while it is open and idle. */
  unrefs?: boolean;
};

const ROWS = ['before', 'boot', 'destroy', 'late', 'shutdown'];
const QUEUE = ['followed', 'queued'].flatMap((name) => [0, 1, 2, 3, 4].map((id) => name + id));
/** Longer than any cap, and than `lingerMs`. */
const SLOW_ANSWER_MS = 5_500;

/** The client inside it would be found as a store, and be saved all the same. */
const disabled = ({ builtIn }: ResourceSubject) => ({
  options: { disable: [builtIn, 'ioredis', 'node-redis', 'mongodb', 'pg', 'amqplib'] },
});

export function describeResource(name: string, subject: ResourceSubject) {
  async function stopAfterHooks(config: object, signal = 'SIGTERM') {
    const { app, driver, server } = await start(name, subject, {
      ...config,
      lateIsUnawaited: subject.flushes,
    });
    const exit = await app.stop({ signal });
    await driver.hangUp?.();
    return { exit, server, rows: (await driver.stored()).sort() };
  }

  async function outlastsHooks(config: object, signal?: string) {
    const { exit, server, rows } = await stopAfterHooks(config, signal);
    expect(rows).toEqual(ROWS);
    expectClean(exit);
    await server.closed();
    if (subject.goodbye) {
      expect(server.connections.length).toBeGreaterThan(0);
      for (const { lastBytes } of server.connections)
        expect(lastBytes.toString('latin1')).toMatch(subject.goodbye);
    }
    return exit;
  }

  describe(`${name}, as a resource`, () => {
    it("serves every hook and earlier drain despite the app's own close, and then closes once", async () => {
      const { output } = await outlastsHooks({});
      expect(planIn(output)).toMatch(new RegExp(subject.inPlan));
    });

    it('does the same when imported last and closed by the app, and leaves nothing open', async () => {
      expect(
        said(await outlastsHooks({ importLast: true, heldUntilClose: true }, CLOSE)),
      ).toContain('closed');
    });

    if (subject.ownCall ?? subject.unrefs) itStaysUsable(name, subject);
    if (subject.ownCall) return itIsWatched(name, subject);

    // One that flushes connects again after a close, so its control is beside its own specs.
    if (!subject.flushes)
      itOnce(
        'is the only reason for that: disabled, the same check fails on the stored rows',
        async () => {
          const { rows } = await stopAfterHooks(disabled(subject));
          expect(rows).toContain('boot');
          expect(rows).not.toContain('late');
        },
      );

    itOutlivesItsServer(name, { ...subject, hasServer: true });
  });
}

function itStaysUsable(name: string, { unrefs, ...subject }: ResourceSubject) {
  const title = unrefs ? ', and holds it only while in use' : '';
  it(`that nobody closes stays usable while the process lives on${title}`, async () => {
    const options = { ...FOR_GOOD, lingerMs: FOR_GOOD.graceMs };
    const { app, driver } = await start(name, subject, {
      adapter: 'express',
      unclosed: true,
      livesOn: true,
      options,
    });
    app.signal();
    await app.saw('living on');
    app.open('last writes');
    await app.saw('wrote outlived');
    expect(await driver.stored()).toEqual(expect.arrayContaining(['lived', 'outlived']));
    if (!unrefs) return;
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['wrote outlived', 'beforeExit']);
  });
}

function itIsWatched(name: string, subject: ResourceSubject) {
  const startQueue = (config: object) =>
    start(name, subject, { ...config, queue: true }, { holdAfter: /queued/ });
  const ofQueue = (rows: string[]) => rows.filter((row) => QUEUE.includes(row)).sort();

  itOnce('finishes a queue that nobody awaits, behind a slow server', async () => {
    const { app, driver, server } = await startQueue({});
    const sent = server.heard(/queued/);
    app.signal();
    await sent.then(() => sleep(SLOW_ANSWER_MS)).then(server.release);
    expectClean(await app.waitForExit());
    expect(ofQueue(await driver.stored())).toEqual(QUEUE);
  });

  itOnce(
    'is the only reason for that: disabled, the same check fails on the stored rows',
    async () => {
      const { app, driver } = await startQueue(disabled(subject));
      await app.stop();
      const rows = await driver.stored();
      expect(rows).toContain('boot');
      expect(ofQueue(rows)).not.toEqual(QUEUE);
    },
  );

  it.each(['stopped', 'frozen'] as const)(
    'is no fault when idle with its server %s',
    async (state) => {
      const { app, server } = await start(name, subject, { options: FOR_GOOD, idle: true });
      server.become[state]();
      expectClean(await app.stop());
    },
  );

  it("is closed by the app's own call, with its arguments, after the last write", async () => {
    const { ownCall } = subject;
    const { app, driver } = await start(name, subject, { unclosed: true, ownCall });
    const exit = await app.stop();
    expectClean(exit);
    expectOrder(exit, ['wrote late', `${ownCall[0]} ${JSON.stringify(ownCall.slice(1))}`]);
    expect((await driver.stored()).sort()).toEqual(ROWS);
  });

  it('that nobody closes serves onReport too, and what is written last still lands', async () => {
    const { app, driver } = await start(name, subject, { unclosed: true, lastWrites: true });
    expectClean(await app.stop());
    expect((await driver.stored()).filter((id) => /report|unawaited/.test(id))).toHaveLength(11);
  });

  it('that nobody closes can be used after app.close()', async () => {
    const { app, driver } = await start(name, subject, { unclosed: true });
    app.signal(CLOSE);
    await app.saw('wrote afterwards');
    expect(await driver.stored()).toContain('afterwards');
  });
}
