import { freePort } from '../scripts/free-port.js';
import { expectClean, start } from './support/apps';
import { call } from './support/http';
import { sample } from './support/sample';
import { queueEvents, redis, stores } from './support/stores';

async function setUp() {
  const scratch = await stores();
  const { env, sql } = scratch;
  const boot = () => sample({ ...env, MIRROR_MS: '0' });
  const first = await boot();
  // The insert of a repository waits for as long as the spec holds the lock of its number.
  await sql(`
    CREATE FUNCTION wait_for_spec() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      PERFORM pg_advisory_xact_lock(7, split_part(NEW.repository, '-', 2)::integer); RETURN NEW;
    END $$;
    CREATE TRIGGER wait_for_spec BEFORE INSERT ON mirrors FOR EACH ROW EXECUTE FUNCTION wait_for_spec()`);
  const unlock = (item: number) => sql('SELECT pg_advisory_unlock(7, $1)', [item]);

  return {
    first,
    boot,
    unlock,
    queue: scratch.queue('mirrors'),
    counts: async () =>
      (
        await sql(
          'SELECT count(*)::int AS rows, count(DISTINCT repository)::int AS distinct FROM mirrors',
        )
      )[0],
    async startJob(holdAt: number[]) {
      for (const item of holdAt) await sql('SELECT pg_advisory_lock(7, $1)', [item]);
      await call(`${first.url}/mirrors`, { json: {} });
    },
    async interruptAt(app, item: number) {
      await app.waitForOutput(`Mirroring repository-${item}\n`);
      app.signal();
      await app.waitForOutput('Shutting down');
      await unlock(item);
      const exit = await app.waitForExit();
      expectClean(exit);
      return exit;
    },
  };
}

describe("the sample's mirror job", () => {
  it('survives three SIGTERMs with default job options, and does each repository once', async () => {
    const { first, boot, queue, counts, startJob, interruptAt } = await setUp();
    await startJob([200, 333, 471]);
    expect((await interruptAt(first, 200)).output).toContain('300 of 500 items remain');
    expect(await counts()).toEqual({ rows: 200, distinct: 200 });
    await interruptAt(await boot(), 333);
    await interruptAt(await boot(), 471);

    const last = await boot();
    await last.waitForOutput('Mirrored all');
    expectClean(await last.stop());
    expect(await counts()).toEqual({ rows: 500, distinct: 500 });
    expect(await queue.getJob('1')).toMatchObject({
      attemptsMade: 1,
      stalledCounter: 0,
      progress: { completed: 500, total: 500 },
    });
    expect((await queueEvents(queue)).filter((event) => /stalled|failed/.test(event))).toEqual([]);
  });

  it('is taken over by a live peer', async () => {
    const { first, boot, counts, startJob, interruptAt } = await setUp();
    await startJob([200]);
    await first.waitForOutput('Mirroring repository-200\n');
    const peer = await boot();
    await interruptAt(first, 200);
    await peer.waitForOutput('Mirrored all');
    expect(peer.output).toContain('Resuming mirrors job 1: 300 of 500 items remain');
    expect(await counts()).toEqual({ rows: 500, distinct: 500 });
  });

  it('skips nothing after SIGKILL, and repeats only what came after its checkpoint', async () => {
    const { first, boot, queue, counts, startJob, unlock } = await setUp();
    await startJob([206]);
    await first.waitForOutput('Mirroring repository-206\n');
    await first.kill();
    await unlock(206);
    // What a minute would do: the lock runs out, and one stall check has seen the job.
    await redis()
      .multi()
      .del(queue.toKey('1:lock'), queue.toKey('stalled-check'))
      .sadd(queue.toKey('stalled'), '1')
      .exec();

    await (await boot()).waitForOutput('Mirrored all');
    const { rows, distinct } = await counts();
    expect(distinct).toBe(500);
    // The insert that was waiting at the kill may or may not have reached the server.
    expect([505, 506]).toContain(rows);
  });
});

it("the sample's worker is ready by its probe, and hands its job back at a signal", async () => {
  const [{ env, queue, sql }, port] = [await stores(), await freePort()];
  const repositories = Array.from({ length: 5_000 }, (_, index) => `repository-${index}`);
  const job = await queue('mirrors').add('mirror', { repositories });
  const worker = await start([process.execPath, 'build/sample/main.worker.js'], {
    ready: `http://127.0.0.1:${port}/readyz`,
    env: { ...env, PROBES_PORT: String(port) },
  });
  await worker.waitForOutput('Mirroring repository-3\n');
  const exit = await worker.stop();

  expectClean(exit);
  expect(await job.getState()).toBe('waiting');
  expect(await sql('SELECT FROM mirrors')).toHaveLength(exit.output.match(/Mirroring/g).length);
});
