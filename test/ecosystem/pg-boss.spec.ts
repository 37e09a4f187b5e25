// Runs the worked example of docs/writing-an-integration.md, as it is printed there.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import {
  expectClean,
  expectOrder,
  faults,
  fixture,
  FIXTURES,
  said,
  SHORT_GRACE,
} from '../support/apps';
import { defer } from '../support/cleanup';
import { stores } from '../support/stores';
import { installed } from '../support/installed';

const FOLDER = join(FIXTURES, '../guide');
const integration = join(FOLDER, 'pg-boss.integration.js');

beforeAll(() => {
  mkdirSync(FOLDER, { recursive: true });
  const page = readFileSync('docs/writing-an-integration.md', 'utf8');
  for (const [, code, name] of page.matchAll(/^```ts\n(\/\/ (\S+)\n[^]*?)^```/gm))
    writeFileSync(join(FOLDER, name), code);
  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    skipLibCheck: true,
    experimentalDecorators: true,
    types: ['node'],
    typeRoots: [resolve('node_modules/@types')],
  };
  writeFileSync(join(FOLDER, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const { status, stdout } = spawnSync('node_modules/.bin/tsc', ['-p', FOLDER], {
    encoding: 'utf8',
  });
  expect([status, stdout]).toEqual([0, '']);
}, 120_000);

async function startAtWork(config: object) {
  const { env, sql } = await stores();
  const boss = await new (installed('pg-boss'))(env.DATABASE_URL).start();
  // Its stop resolves before its connections have closed, so the drop of the database may cut one.
  defer(() => boss.on('error', () => undefined).stop({ graceful: false }));
  for (const queue of ['mail', 'audit']) await boss.createQueue(queue);
  await boss.send('mail', { id: 'first' });
  const app = await fixture('pg-boss', config, {
    env: { ...env, RESULTS_URL: env.REDIS_URL },
  });
  await app.saw('at first');
  const jobs = async () =>
    (
      await sql(
        "SELECT name, state FROM pgboss.job WHERE name IN ('mail', 'audit') ORDER BY created_on",
      )
    ).map(({ name, state }) => `${name} ${state}`);
  return { app, boss, jobs };
}

async function finishesItsJob(config: object, signal = 'SIGTERM') {
  const { app, boss, jobs } = await startAtWork({ heldUntilClose: true, ...config });
  app.signal(signal);
  await app.saw('after Intake');
  await boss.send('mail', { id: 'second' });
  ['first', 'second'].forEach(app.open);
  const exit = await app.waitForExit();
  expect(await jobs()).toEqual(['mail completed', 'mail created', 'audit created']);
  expectOrder(exit, ['past first', 'destroy']);
  expect(said(exit)).not.toContain('at second');
  expectClean(exit);
}

it.each(['SIGTERM', 'SIGWINCH'])(
  'finishes the running job, takes no other, and serves every hook (%s)',
  (signal) => finishesItsJob({ integration }, signal),
);

it('does the same for a boss that is made and started in onModuleInit', () =>
  finishesItsJob({ integration, inField: true }));

it('is the only reason for that: without the integration, the same check fails', () =>
  expect(finishesItsJob({})).rejects.toHaveProperty('matcherResult'));

it('names a job that overruns, and leaves it to be tried again', async () => {
  const { app, jobs } = await startAtWork({ integration, options: SHORT_GRACE });
  expect(faults(await app.stop())).toMatchObject([
    { name: 'PgBoss jobs', pending: { items: [expect.stringMatching(/^mail job /)] } },
  ]);
  expect(await jobs()).toContain('mail retry');
});
