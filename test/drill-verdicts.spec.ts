// Shutdowns that look clean from outside, and ones that only look bad.
import { tempFolder } from './support/apps';
import { drill, exec, MAIN } from './support/drill';

const UP = ['--json', '--ready', 'is up'];
const inShell = (script: string) => (command: string[]) => ['sh', '-c', script, 'sh', ...command];

describe('the drill fails', () => {
  it.each([
    ['one worker of a cluster', 'cluster fails', []],
    ['an app that Nest ends with another signal', 'fails', ['--signal', 'SIGUSR2']],
  ])('a report that is not ok, from %s', async (_whose, mode, flags) => {
    const { verdict, kinds } = await drill([...UP, ...flags], { mode });
    expect([kinds, verdict.report.ok]).toEqual([['drain'], false]);
    expect(verdict.failures[0].cause).toContain('rows were not written');
  });

  it('an app that its supervisor kills in mid-drain', async () => {
    const wrap = inShell(`"$@" & trap 'kill $!; sleep 1; kill -9 $!; wait; exit 0' TERM; wait`);
    const { verdict } = await drill(UP, { wrap, env: { SHUTDOWN_DELAY_MS: '15000' } });
    expect(verdict).toMatchObject({
      exit: { code: 0 },
      failures: [{ kind: 'killed', fix: expect.stringContaining('supervisor') }],
    });
  });

  it('an app with no shutdown handling, however fast its route is', async () => {
    const { kinds } = await drill([...UP, '--rate', '1'], { mode: 'bare deaf instant' });
    expect(kinds).toContain('cut-requests');
  });

  it('mutations that fail with status 200', async () => {
    const body = ['--body', '{"query":"mutation { pay }"}'];
    const { verdict } = await drill([...UP, ...body], { mode: 'bare', path: '/graph' });
    expect(verdict.failures).toContainEqual(
      expect.objectContaining({
        kind: 'cut-requests',
        cause: expect.stringContaining('GraphQL errors'),
      }),
    );
  });

  it('an app that has the module and no hooks, without telling it to import the module', async () => {
    const { verdict } = await drill(UP, { mode: 'deaf' });
    expect(verdict.failures).toMatchObject([{ fix: 'Call app.enableShutdownHooks() in main.ts.' }]);
  });
});

it('the drill passes a clean drain under a script that exits 143, and names the script', async () => {
  const wrap = inShell(`"$@" & trap 'kill $!; wait $!; exit 143' TERM; wait`);
  expect((await drill(UP, { wrap })).verdict).toMatchObject({
    pass: true,
    exit: { code: 143 },
    notes: [expect.stringMatching(/script .* code 143/)],
  });
});

it('the drill passes a fast route on a request that it held open across the signal', async () => {
  const { verdict } = await drill([...UP, '--rate', '1'], { mode: 'instant' });
  expect(verdict).toMatchObject({ pass: true, notes: [] });
  expect(verdict.report.http.lastRequestAfterMs).not.toBeNull();
});

it.each([
  ['worker', true],
  ['worker unawaited default', false],
])('the drill says whether a %s was idle at the signal', async (mode, wasIdle) => {
  const { code, stdout } = await drill(['--ready', 'is up'], { mode });
  expect([code, stdout.includes('No work was running')]).toEqual([0, wasIdle]);
  expect(stdout).toContain('Still open at the exit: Timeout');
});

describe("the drill's audit", () => {
  it('fails on a call that a request left behind, and only notes a loop and a poller', async () => {
    const { verdict } = await drill(['--json'], { mode: 'unawaited loop poller' });
    expect(verdict).toMatchObject({
      report: { ok: true },
      failures: [
        {
          kind: 'cut-calls',
          cause: 'Running calls were cut: Mailer.send.',
          fix: expect.stringMatching(/@Tracked\(\).*trackProviders/),
        },
      ],
      notes: [
        expect.stringMatching(/boot.*Mailer.loop/),
        expect.stringMatching(/no traffic: Mailer.poll/),
      ],
    });
  });

  it('only notes a call that --allow names', async () => {
    const { verdict } = await drill([...UP, '--allow', 'Mailer.send'], { mode: 'unawaited' });
    expect(verdict).toMatchObject({ pass: true, notes: [expect.stringContaining('Mailer.send')] });
  });

  it.each([
    ['worker unawaited loop', ['cut-calls']],
    ['worker unawaited loop tracked', []],
    ['worker poller', ['cut-calls']],
    ['worker bare', ['no-drain']],
  ])('judges a %s with no --url: %j', async (mode, expected) => {
    const { kinds, code } = await drill(UP, { mode });
    expect([kinds, code]).toEqual([expected, expected.length]);
  });
});

describe('the drill with --pid-1', () => {
  it('passes a sound app, which it signals as PID 1', async () => {
    const { verdict, stderr } = await drill(['--json', '--pid-1']);
    expect(verdict).toMatchObject({ pass: true, exit: { code: 0 }, report: { ok: true } });
    expect(stderr).toContain('Sent SIGTERM to pid 1');
  });

  it('shows that a shell as PID 1 ignores the signal until the kill', async () => {
    const wrap = (command: string[]) => ['sh', '-c', '"$@"; true', 'sh', ...command];
    const { verdict, kinds } = await drill(['--json', '--pid-1', '--window-ms', '1000'], { wrap });
    expect([verdict.exit.signal, kinds[0]]).toEqual(['SIGKILL', 'swallowed-signal']);
  });

  it('is refused where the system does not allow it', async () => {
    const args = [MAIN, 'drill', '--pid-1', '--ready', 'up', '--', 'true'];
    expect(await exec(process.execPath, args, { PATH: tempFolder() })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--pid-1 needs Linux'),
    });
  });
});
