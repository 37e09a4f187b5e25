// What a queue library's workers must do when the app's own work awaits a job.
import { expectClean, faults, fixture, said } from '../support/apps';
import { call } from '../support/http';
import { keyspace } from '../support/stores';

interface Job {
  getState(): Promise<string>;
}

/** `add` puts a job in a queue from outside the app. */
export function describeAwaitedJobs(
  library: string,
  add: (keys: ReturnType<typeof keyspace>, queue: string, name: string) => Promise<Job>,
) {
  async function start(config = {}) {
    const keys = keyspace();
    const app = await fixture('awaited-jobs', { adapter: 'express', library, ...config }, keys);
    return { app, add: (queue: string, name: string) => add(keys, queue, name) };
  }

  /** The request adds its job only when the workers have stopped. */
  async function askAfterTheSignal(name: string, config = {}) {
    const { app, add } = await start(config);
    const answer = call(`${app.url}/result/${name}`).catch((error) => error);
    await app.saw(`at add ${name}`);
    app.signal();
    await app.saw('after Intake');
    app.open(`add ${name}`);
    return { app, add, answer };
  }

  describe(`${library}: a job that the app awaits`, () => {
    it('is taken after the signal, and no job that nothing waits for is', async () => {
      const { app, add, answer } = await askAfterTheSignal('invoice');
      const unrelated = await add('stamps', 'unrelated');
      await app.saw('at invoice');
      app.open('invoice');
      expect(await answer).toMatchObject({ status: 200, body: 'invoice' });
      const exit = await app.waitForExit();
      expectClean(exit);
      expect(said(exit)).not.toContain('at unrelated');
      expect(await unrelated.getState()).toMatch(/waiting|delayed/);
    });

    it('is reached behind a running job, with no more jobs at once than before', async () => {
      const { app } = await start();
      app.open('add first');
      const first = call(`${app.url}/result/first`);
      await app.saw('at first');
      app.open('add second');
      const second = call(`${app.url}/result/second`);
      await app.saw('past add second');
      app.signal();
      await app.saw('after Intake');
      ['second', 'first'].forEach(app.open);
      expect([(await first).body, (await second).body]).toEqual(['first', 'second']);
      const exit = await app.waitForExit();
      expectClean(exit);
      expect(said(exit).indexOf('at second')).toBeGreaterThan(said(exit).indexOf('past first'));
    });

    it("may itself await another queue's job", async () => {
      const { app, answer } = await askAfterTheSignal('nested');
      ['nested', 'stamp'].forEach(app.open);
      expect(await answer).toMatchObject({ body: 'stamp' });
      expectClean(await app.waitForExit());
    });

    it('is taken for a hook too', async () => {
      const { app } = await start({ asksInHook: true });
      app.open('last');
      const exit = await app.stop();
      expectClean(exit);
      expect(said(exit)).toContain('hook got last');
    });

    it('is named, like any other, if it overruns', async () => {
      const { app } = await askAfterTheSignal('endless', { options: { graceMs: 4_000 } });
      const pending = faults(await app.waitForExit()).flatMap((fault) => fault.pending?.items);
      expect(pending).toContain('pages job 1');
    });

    it('keeps no worker going once the work that awaited it has ended', async () => {
      const { app, add } = await start({ hold: 'Jobs' });
      await call(`${app.url}/forgotten`);
      // The job is awaited by the time that this one has been through the queue.
      ['add first', 'first'].forEach(app.open);
      await call(`${app.url}/result/first`);
      app.signal();
      await app.saw('at hold');
      const late = await add('pages', 'late');
      app.open('hold');
      expectClean(await app.waitForExit());
      expect(await late.getState()).toMatch(/waiting|delayed/);
    });
  });
  return { askAfterTheSignal };
}
