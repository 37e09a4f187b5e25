import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectClean, fixture, said, tempFolder } from './support/apps';
import { defer } from './support/cleanup';
import { keyspace } from './support/stores';

const newPath = () => join(tempFolder(), 'run', 'app.pid');

describe('pidFile', () => {
  it('holds the pid until after the last drain, and refuses a second instance by that pid', async () => {
    const options = { pidFile: newPath() };
    const app = await fixture('process', { options, slow: true });
    expect(readFileSync(options.pidFile, 'utf8')).toBe(`${app.pid}\n`);
    app.signal();
    await app.saw('at work');

    await expect(fixture('process', { options })).rejects.toThrow(
      `held by a running instance (pid ${app.pid})`,
    );
    expect(readFileSync(options.pidFile, 'utf8')).toBe(`${app.pid}\n`);
    app.open('work');
    expectClean(await app.waitForExit());
    expect(existsSync(options.pidFile)).toBe(false);
  });

  it('in a folder that cannot be written is emptied, and the exit is clean', async () => {
    const folder = tempFolder();
    const options = { pidFile: join(folder, 'app.pid') };
    writeFileSync(options.pidFile, '');
    chmodSync(folder, 0o555);
    defer(() => chmodSync(folder, 0o755));
    // Root may write anywhere, unless it gives that up.
    const wrapper = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override'] : [];
    const exit = await (await fixture('process', { options }, { wrapper })).stop();
    expectClean(exit);
    expect(readFileSync(options.pidFile, 'utf8')).toBe('');
  });

  it('lets no worker of a refused instance take a job', async () => {
    const options = { pidFile: newPath() };
    const { env, queue } = keyspace();
    const jobs = await Promise.all(['work', 'inline'].map((name) => queue(name).add('job', {})));
    await fixture('process', { options });
    await expect(fixture('bullmq', { options }, { env })).rejects.toThrow(
      'held by a running instance',
    );
    expect(await Promise.all(jobs.map((job) => job.getState()))).toEqual(['waiting', 'waiting']);
  });

  it.each([
    ['left by SIGKILL', undefined],
    ['that is empty', ''],
    ['with the pid of another live process', `${process.pid}\n`],
  ])('starts over a file %s', async (_what, content) => {
    const options = { pidFile: newPath() };
    await (await fixture('process', { options })).kill();
    if (content !== undefined) writeFileSync(options.pidFile, content);
    const app = await fixture('process', { options });
    expect(readFileSync(options.pidFile, 'utf8')).toBe(`${app.pid}\n`);
  });

  it('lets exactly one of twenty simultaneous starters win', async () => {
    const options = { pidFile: join(tempFolder(), 'app.pid') };
    writeFileSync(options.pidFile, '999999\n');
    const apps = await Promise.all(
      Array.from({ length: 20 }, () =>
        fixture('process', { options, together: true }, { ready: 'at start' }),
      ),
    );
    for (const app of apps) app.open('start');
    await Promise.all(apps.map((app) => app.waitForOutput(/@ ready|held by a running instance/)));

    const winners = apps.filter((app) => said(app).includes('init'));
    expect(winners).toHaveLength(1);
    const refused = apps.filter(({ output }) => output.includes(`(pid ${winners[0].pid})`));
    expect(refused).toHaveLength(19);
  });
});
