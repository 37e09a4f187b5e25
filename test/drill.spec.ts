import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../scripts/free-port.js';
import { tempFolder } from './support/apps';
import { drill, exec, MAIN } from './support/drill';

describe('nestjs-drain drill', () => {
  it('passes a sound app, and shows a timeline without colour on a pipe', async () => {
    const { code, stdout, stderr } = await drill(['--lag-ms', '300'], {
      env: { SHUTDOWN_DELAY_MS: '2500' },
    });
    expect(stdout).toMatch(
      /delay +█+·* +\d+ ms\n +intake[^]*http[^]*200 +\d+[^]*% of the 30000 ms window\n\nPASS\s+Checked the answers to \d+ requests, the exit, the report and/,
    );
    expect(stdout).not.toContain('\x1b');
    expect(stderr).toMatch(/Sent SIGTERM to pid \d+[^]*still waiting for it to exit/);
    expect(code).toBe(0);
  });

  it.each([
    ['', true],
    ['1', false],
  ])('in a terminal with NO_COLOR=%j, uses colour: %s', async (NO_COLOR, hasColour) => {
    const env = { NO_COLOR, MAIN };
    const { stdout } = await exec(
      'script',
      [
        '-qec',
        `"$MAIN" drill --url 127.0.0.1:${await freePort()} --ready up -- sh -c 'echo up; exec sleep 60'`,
        '/dev/null',
      ],
      env,
    );
    expect(stdout).toContain('FAIL');
    expect(stdout.includes('\x1b[31m')).toBe(hasColour);
  });

  it('sends the method, headers, body and signal that it is given', async () => {
    const options = [
      '--json',
      '--ready',
      'is up',
      '--header',
      'Authorization: a: b',
      '--body',
      '{"item":"té"}',
      '--rate',
      '20',
      '--signal',
      'int',
      '--window-ms',
      '20000',
    ];
    const { code, verdict } = await drill(options, { env: { SHUTDOWN_DELAY_MS: '500' } });
    expect(verdict).toMatchObject({ pass: true, windowMs: 20_000, report: { reason: 'SIGINT' } });
    expect(Object.keys(verdict.requests.outcomes)).toEqual(['201']);
    expect(code).toBe(0);
  });

  it('names the delayMs to set when late traffic is refused', async () => {
    const { code, verdict } = await drill(['--json', '--lag-ms', '1000']);
    expect(verdict.failures).toContainEqual(
      expect.objectContaining({ kind: 'late-traffic', fix: 'Set delayMs to 1500 or more.' }),
    );
    expect(code).toBe(1);
  });

  it('shows what an app without the module loses', async () => {
    const { verdict } = await drill(['--json'], { mode: 'bare deaf' });
    expect(verdict).toMatchObject({
      report: null,
      exit: { signal: 'SIGTERM' },
      failures: [{ kind: 'cut-requests', fix: expect.stringContaining('Import ShutdownModule') }],
    });
  });

  it('names a drain that overran', async () => {
    const { verdict } = await drill(['--json'], {
      mode: 'stuck',
      env: { SHUTDOWN_GRACE_MS: '1500' },
    });
    expect(verdict.failures[0]).toMatchObject({
      kind: 'drain',
      cause: expect.stringContaining('stuck lease timed out'),
    });
  });

  it('kills at the end of the window', async () => {
    const { verdict, kinds } = await drill(['--json', '--window-ms', '1000'], { mode: 'stuck' });
    expect([verdict.exit.signal, kinds[0]]).toEqual(['SIGKILL', 'killed']);
  });

  it('sees a signal that npm start swallows', async () => {
    const folder = tempFolder();
    const wrap = (command: string[]) => {
      writeFileSync(
        join(folder, 'package.json'),
        JSON.stringify({
          scripts: { start: `${command.map((part) => `'${part}'`).join(' ')}; true` },
        }),
      );
      return ['npm', '--prefix', folder, 'start'];
    };
    const { kinds, verdict } = await drill(['--json', '--window-ms', '3000'], { wrap });
    expect(kinds).toEqual(['swallowed-signal']);
    expect(verdict.failures[0].fix).toContain('Start node itself');
  });

  it("shows the app's last output when it does not start", async () => {
    const { code, stderr } = await drill([], { env: { SHUTDOWN_GRACE_MS: '30s' } });
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/ended before it was ready[^]*Write 30000/),
    ]);
  });

  it('exits 0 for --help and 2 for wrong use', async () => {
    expect(await exec(MAIN, ['drill', '--help'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('--lag-ms'),
    });
    expect(await exec(MAIN, ['drill', '--', 'true'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--url is missing'),
    });
  });
});
