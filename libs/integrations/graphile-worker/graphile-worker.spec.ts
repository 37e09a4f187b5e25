import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { describeSource, PAYLOAD, start } from '../../../test/conformance/roles';
import {
  expectClean,
  expectOrder,
  faults,
  fixture,
  FIXTURES,
  NODE,
  tempFolder,
} from '../../../test/support/apps';
import { relay } from '../../../test/support/relay';
import { stores } from '../../../test/support/stores';

const graphile = (config: object) => ({
  builtIn: 'graphile-worker',
  fixture: 'graphile-worker',
  inPlan: 'graphile-worker jobs',
  named: /^work job 1$/,
  late: 'returned' as const,
  returnsWork: true,
  async setUp({ through }) {
    const { env, sql } = await stores();
    const jobs = () => sql('SELECT key, locked_by FROM graphile_worker.jobs ORDER BY id');
    return {
      config,
      env: { DATABASE_URL: await through(env.DATABASE_URL) },
      jobs,
      // The library crashes by itself if its server goes before that.
      untilIdle: (app) => app.saw('cron started'),
      async send(_app, id) {
        await sql("SELECT graphile_worker.add_job('work', $1, job_key => $2)", [
          { id, PAYLOAD },
          id,
        ]);
        return async () => {
          const job = (await jobs()).find(({ key }) => key === id);
          return !job
            ? ('acknowledged' as const)
            : job.locked_by
              ? undefined
              : ('returned' as const);
        };
      },
    };
  },
});

describeSource('graphile-worker', { ...graphile({}), hasServer: true });
describeSource(
  'graphile-worker that a hook stops',
  graphile({ noHandleSignals: true, hook: 'stops' }),
);

describe('a graphile-worker runner', () => {
  const name = 'graphile-worker';

  it.each([
    ['stops', ['from the hook']],
    ['awaits the end', []],
  ])('finishes a job that outlasts lingerMs, before a hook that %s', async (hook, left) => {
    const { app, driver } = await start(name, graphile({ hook }), { options: { lingerMs: 0 } });
    await driver.send(app, 'first');
    await app.saw('at first');
    app.signal();
    await app.saw('after Http');
    app.open('first');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['past first', 'destroy']);
    expect((await driver.jobs()).map(({ key }) => key)).toEqual(left);
  });

  it.each([
    ['stopped the runner', { hook: 'stops' }],
    ['ended the pool that the app gave it', { hasOwnPool: true }],
  ])('unlocks a job that ignores the deadline, although a hook has %s', async (_what, own) => {
    const config = { ignoresDeadline: true, options: { graceMs: 4_000 } };
    const { app, driver } = await start(name, graphile(own), config);
    const first = await driver.send(app, 'first');
    await app.saw('at first');
    expect(faults(await app.stop()).map((fault) => fault.name)).toContain('graphile-worker jobs');
    expect(await first()).toBe('returned');
  });
});

it('graphile-worker finishes a job that a slow last fetch brings', async () => {
  const { env, sql } = await stores();
  execFileSync(NODE, [
    join(FIXTURES, '../node_modules/.bin/graphile-worker'),
    '--schema-only',
    '-c',
    env.DATABASE_URL,
  ]);
  await sql(`SELECT graphile_worker.add_job('work', '{"id":"first"}')`);
  const server = await relay(env.DATABASE_URL, { holdAfter: /skip locked/ });
  const fetching = server.heard(/skip locked/);
  const config = { noHandleSignals: true };
  const app = await fixture('graphile-worker', config, {
    env: { ...env, DATABASE_URL: server.url, RESULTS_URL: env.REDIS_URL },
  });
  await fetching;
  app.signal();
  await app.waitForOutput('waiting for graphile-worker jobs (a last fetch');
  app.open('first');
  server.release();
  const exit = await app.waitForExit();
  expectClean(exit);
  expectOrder(exit, ['past first', 'destroy']);
  expect(await sql('SELECT FROM graphile_worker.jobs')).toEqual([]);
});

it('sends the server no query of its own', async () => {
  const { app, driver, server } = await start('graphile-worker', graphile({}), {});
  await driver.send(app, 'first');
  await app.saw('at first');
  app.signal();
  await app.saw('after Http');
  app.open('first');
  expectClean(await app.waitForExit());
  expect(await driver.jobs()).toEqual([]);
  expect(server.connections.map(({ sent }) => sent).join()).not.toMatch(/Q\0\0\0.SELECT 1\0/s);
});

it('warns of a runner that a bundle hides', async () => {
  const outfile = join(tempFolder(), 'graphile-worker.cjs');
  buildSync({
    stdin: { contents: "export { run } from 'graphile-worker'", resolveDir: FIXTURES },
    outfile,
    bundle: true,
    platform: 'node',
    define: { 'import.meta.url': JSON.stringify(pathToFileURL(outfile).href) },
    external: ['pg-native', 'typescript'],
    logLevel: 'error',
  });
  const { app } = await start('bundled graphile-worker', graphile({ bundle: outfile }), {});
  expect((await app.stop()).output).toContain('The jobs of runner will not be awaited');
});
