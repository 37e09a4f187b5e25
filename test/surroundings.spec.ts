import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADAPTERS, expectClean, fixture, tempFolder } from './support/apps';
import { call } from './support/http';

/** The machine that runs the specs may itself be under systemd. */
const PLAIN = { INVOCATION_ID: '', DYNO: '', K_SERVICE: '' };

async function warningsOf(config: object, { env = {}, wrapper = [] } = {}) {
  const all = { adapter: 'express', ...config };
  const app = await fixture('surroundings', all, { env: { ...PLAIN, ...env }, wrapper });
  await app.saw('checked');
  return app.output.match(/(?<=WARN \[Shutdown\] ).*/g) ?? [];
}

function script(text: string) {
  const file = join(tempFolder(), 'start.sh');
  writeFileSync(file, text);
  return ['sh', file];
}

function npmStart(start: string) {
  const folder = tempFolder();
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ scripts: { start } }));
  return ['npm', '--prefix', folder, '--offline', '--no-update-notifier', 'start', '--'];
}

describe('the boot', () => {
  it.each([
    ['a shell', () => [{}, { wrapper: ['sh', '-c', '"$@"; true', 'sh'] }], /under a shell.*"exec"/],
    ['a script', () => [{}, { wrapper: script('"$@"\necho over') }], /under a shell/],
    [
      'npm start',
      () => [{}, { wrapper: npmStart('f() { "$@"; true; }; f') }],
      /from the script "start"/,
    ],
    ['a listener that exits', () => [{ exits: true }], /Another SIGTERM listener/],
    [
      'Cloud Run',
      () => [{ options: { graceMs: 25_000 } }, { env: { K_SERVICE: 'api' } }],
      /Cloud Run kills/,
    ],
    [
      'a server that hides its handler',
      () => [{ own: 'hidden', options: { delayMs: 1_000 } }],
      /server of its own.*app.listen/,
    ],
  ])('warns once of %s', async (_what, setUp, warning) => {
    const [config, options] = setUp();
    expect(await warningsOf(config, options)).toEqual([expect.stringMatching(warning)]);
  });

  it.each([
    ['node itself', () => []],
    ['npm start with exec', () => npmStart('exec')],
    ['a script with a trap', () => script('"$@" &\ntrap "kill $!" TERM\nwait\nwait')],
  ])('gives no warning to a sound app under %s', async (_what, wrapper) => {
    expect(await warningsOf({}, { wrapper: wrapper() })).toEqual([]);
  });
});

describe.each(ADAPTERS)('a server that the app made itself for %s', (adapter) => {
  const start = (config: object) => fixture('surroundings', { adapter, own: true, ...config });

  it('answers the readiness probe, and is served through the delay', async () => {
    const app = await start({
      options: { readinessPath: '/readyz', graceMs: 600_000, delayMs: 300_000 },
    });
    expect(await call(`${app.url}/readyz`)).toMatchObject({ status: 200 });
    app.signal();
    await app.waitForOutput('still serving for 300000 ms');
    app.open('slow');
    expect(await call(`${app.url}/readyz`)).toMatchObject({ status: 503 });
    expect(await call(`${app.url}/slow`)).toMatchObject({ status: 200 });
  });

  it("finishes a running request, refuses a new one, and survives the app's own close", async () => {
    const app = await start({});
    const running = call(`${app.url}/slow`);
    await app.saw('at slow');
    app.signal();
    await app.saw('after Intake');
    await expect(call(`${app.url}/slow`)).rejects.toThrow('ECONNREFUSED');
    app.open('slow');
    expect(await running).toMatchObject({ status: 200, body: 'done' });
    expectClean(await app.waitForExit());
  });
});
